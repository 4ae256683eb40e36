"""Paths and patterns as people type them."""

import unicodedata

import pytest

from majordomus import InvalidInput, Refused

from .conftest import Repo, codes

ALL = ["app/[id]/p.ts", "café", "key1.txt", "src/a.ts", "src/b.tsx", "src/mocks/m.ts", "{a,b}"]
SOURCES = ["src/a.ts", "src/b.tsx"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Repo(tmp_path_factory.mktemp("typed") / "repo").init().add(dict.fromkeys(ALL, "x"))


@pytest.mark.parametrize(
    "paths",
    [
        ["src", "!src/mocks/**"],
        ["src/", "!mocks"],
        ["!./src/mocks", "src"],
        ["src/**", "!src/mocks/m.ts"],
        ["src", "!*.ts", "src/a.ts"],
        ["src/*.{ts,tsx}"],
        ["{src,lib}/{a.ts,b.*}"],
        ["ROOT/src/a.ts", "ROOT/src/*.tsx"],
        ["ROOT/src/", "!ROOT/src/mocks"],
        ["src\\a.ts", ".\\src\\b.tsx"],
        ["src//a.ts", "src/mocks/../b.tsx"],
        [" src/a.ts", "src/b.tsx\r"],
    ],
)
def test_paths_select_what_they_seem_to(project, paths):
    paths = [each.replace("ROOT", str(project.root)) for each in paths]
    assert project.carried(paths=paths) == SOURCES
    assert project.plan(paths=paths).warnings == []


def test_only_negations_take_from_everything(project):
    assert project.carried(paths=["!src", "!app/[id]"]) == ["café", "key1.txt", "{a,b}"]


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [
        ("key[[:digit:]].txt", ["key1.txt"]),
        ("src/*.{ts,tsx}", SOURCES),
        ("{a,b}", ["{a,b}"]),
        ("app/[id]/p.ts", ["app/[id]/p.ts"]),
        ("ROOT/src/mocks", ["src/mocks/m.ts"]),
        (unicodedata.normalize("NFD", "café"), ["café"]),
    ],
)
def test_exclude_leaves_out_what_it_seems_to(project, pattern, gone):
    assert list(project.dropped(exclude=[pattern.replace("ROOT", str(project.root))])) == gone


def test_a_path_may_go_through_a_link_or_start_in_the_callers_folder(project, tmp_path):
    (tmp_path / "link").symlink_to(project.root)
    assert project.carried(paths=[f"{tmp_path}/link/src/a.ts"]) == ["src/a.ts"]
    assert project.carried(paths=[f"{tmp_path}/link"]) == project.carried(paths=["."]) == ALL
    inside = Repo(project.root / "src")
    assert inside.carried(paths=["./a.ts", "../café"]) == ["café", "src/a.ts"]
    for typed in ("a.ts", "src/a.ts", "/src/a.ts", str(project.root / "src/a.ts")):
        assert inside.call("read", path=typed).path == "src/a.ts"


def test_braces_do_not_expand_in_gits_own_files(repo):
    repo.write({".gitignore": "{a,b}", ".gitattributes": "{c,d} merge=derived"})
    repo.write(dict.fromkeys(["a", "c", "{a,b}", "{c,d}"], "x"))
    assert repo.carried(untracked=True) == [".gitattributes", ".gitignore", "a", "c"]


def test_braces_that_make_too_many_patterns_are_refused(project):
    with pytest.raises(InvalidInput, match="braces make more than 256"):
        project.plan(exclude=["{a,b}" * 40])


def test_a_list_past_the_limit_is_refused(project):
    with pytest.raises(InvalidInput, match="at most 20,000 patterns, or 1,000,000 characters"):
        project.plan(paths=[f"{number}{'?' * 4000}{{1..100}}" for number in range(5)])


def test_a_refusal_carries_the_warnings_that_explain_it(project, tmp_path):
    for verb, more in (("read", {}), ("build", {"out": str(tmp_path / "out")})):
        with pytest.raises(Refused, match="'/elsewhere/src' in paths matches no") as raised:
            project.call(verb, paths=["/elsewhere/src"], **more)
        assert [each["code"] for each in raised.value.data["warnings"]] == [
            "pack.unmatched_pattern"
        ]


def test_a_path_outside_the_repository_selects_nothing(project):
    for typed in ("..", "../elsewhere", "/", "", " "):
        assert codes(project.plan(paths=[typed]).findings) == ["pack.empty"]


def test_a_list_with_commas_is_named_as_the_cause(project):
    [warning] = project.plan(exclude=["src,app"]).warnings
    assert warning.message.endswith("matches no tracked file (commas make no list)")
