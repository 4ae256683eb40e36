import pytest

from majordomus import Refused

from .conftest import Repo


def summaries(repo):
    return {profile.id: profile for profile in repo.call("profiles").profiles}


def test_the_packaged_profiles_are_listed_even_outside_a_repository(tmp_path):
    found = summaries(Repo(tmp_path))
    assert {name: (p.limits.max_count, p.limits.max_tokens) for name, p in found.items()} == {
        "chatgpt": (20, 1_000_000),
        "claude": (20, 150_000),
        "context": (100, 500_000),
        "gemini": (10, 400_000),
    }
    assert all("*.lock" in profile.exclude for profile in found.values())


def test_the_setting_wins_over_the_file_in_the_index(repo):
    repo.add({"share/archive.yaml": "default: mine\nprofiles: [{id: mine}]"})
    repo.write({"share/archive.yaml": "an unstaged edit"})
    assert (repo.plan().profile, summaries(repo)["mine"].origin) == ("mine", "repository")
    found = summaries(repo.profiles("profiles: [{id: context}]"))
    assert "mine" not in found
    assert (found["context"].origin, found["context"].limits) == ("setting", None)
    assert found["chatgpt"].origin == "package"


def test_extends_adds_to_lists_and_replaces_single_values(repo):
    repo.profiles("""
        profiles:
          - {id: child, extends: parent, exclude: [b], shards: {max_tokens: 7}}
          - {id: parent, title: T, exclude: [a], shards: {max_count: 2, max_tokens: 3}}
    """)
    child = summaries(repo)["child"]
    assert (child.title, child.exclude) == ("T", ["a", "b"])
    assert (child.limits.max_count, child.limits.max_tokens) == (2, 7)


def test_other_keys_are_replaced_whole(repo):
    repo.add({"a.png": "x", "a.Dat": "x", "dist/a": "x"})
    repo.profiles("binary_extensions: ['*.DAT']\nartifact_paths: []")
    assert repo.carried() == ["a.png", "dist/a"]


def test_keys_of_existing_files_are_ignored(repo):
    repo.profiles("profiles: [{id: p, source: git, format: [md], manifest: {a: 1}, restore: no}]")
    assert "p" in summaries(repo)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(repo, encoding):
    repo.profiles("Default: p\r\nprofiles:\r\n  - id: p\r\n    Derived: Keep\r\n".encode(encoding))
    assert repo.plan().profile == "p"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("profiles:\n  - id: p\n    exlude: [a]", "did you mean 'exclude'?"),
        ("profiles:\n  - id: p\n    exlude: [a]", "profiles.yaml:3"),
        ("profiles: [", "profiles.yaml"),
        ("version: 2", "upgrade majordomus"),
        ("version: 2\nnew_key: 1", "upgrade majordomus"),
        ("default: contxt", "did you mean 'context'?"),
        ("profiles: [{id: p}, {id: p}]", "defined twice"),
        ("profiles: [{id: p, extends: q}]", "unknown profile 'q'"),
        ("profiles: [{id: p, extends: q}, {id: q, extends: p}]", "circle: p → q → p"),
        ("profiles: [{id: p, exclude: ['!']}]", "'!' is not a valid gitignore pattern"),
        ("profiles: [{id: p, shards: {max_count: -1}}]", "max_count"),
        ("profiles: [{id: p, allow: [{path: a, rule: github}]}]", "mean 'github-token'?"),
    ],
)
def test_a_faulty_file_is_not_measured_and_its_fault_is_named(repo, text, told):
    plan = repo.profiles(text).plan()
    assert not plan.measured
    assert told in plan.reason
    with pytest.raises(Refused):
        repo.call("profiles")


def test_a_missing_file_is_not_measured(repo, tmp_path):
    repo.settings["pack.profiles"] = str(tmp_path / "none.yaml")
    assert repo.plan().reason.startswith("the profile file none.yaml cannot be read")
