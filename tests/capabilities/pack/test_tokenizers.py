import json

import pytest

from majordomus import InvalidInput
from majordomus.text import find_tokenizer

from ...core.test_tokens import tokenizer_json
from .conftest import codes

FILES = {
    **{f"src/{number}.py": f"value = {number * 1234567}\n" * number for number in range(12)},
    "blank": "\n\n  \n",
    "empty": "",
    "open.md": "  ```\n<s>[INST] <|endoftext|>\n```",
}
# A block's last line break takes the next one's first `#`, which costs that heading its merges.
SEAMLESS = tokenizer_json(("\n", "#"), ("#", "#"), ("##", " "), ("## ", "`"))


@pytest.fixture
def with_own(repo, tmp_path):
    (tmp_path / "tokenizer.json").write_text(SEAMLESS)
    repo.add(FILES).settings["tokenizers.files.own"] = tmp_path / "tokenizer.json"
    return repo


@pytest.mark.parametrize("name", ["cl100k_base", "qwen3", "llama2", "own"])
def test_shards_count_as_written_in_any_vocabulary(with_own, name):
    tokenizer = find_tokenizer(name, with_own.registry())
    request = {"tokenizer": name, "max_tokens": 800 if name == "own" else 500}
    plan, out = with_own.plan(**request), with_own.build(**request)
    written = [tokenizer.count((out / shard.file).read_text()) for shard in plan.shards]
    assert [shard.tokens for shard in plan.shards] == written
    assert len(written) > 1
    assert (plan.tokenizer, plan.tokens) == (name, sum(map(tokenizer.count, FILES.values())))
    assert json.loads((out / "pack.json").read_text())["tokenizer"] == name
    assert f"({name})" in (out / "00-INDEX.md").read_text()
    assert with_own.call("verify", dir=str(out)).passes


def test_a_shard_that_is_over_only_when_joined_is_cut_again(with_own):
    [whole] = with_own.plan(tokenizer="own").shards
    shards = with_own.plan(tokenizer="own", max_tokens=whole.tokens - 1).shards
    assert [shard.files for shard in shards] == [len(FILES) - 1, 1]


def test_a_profile_names_a_vocabulary_and_the_input_wins(repo):
    repo.add(FILES).profiles(
        "profiles: [{id: a, extends: context, tokenizer: qwen3}, {id: b, extends: a}]"
    )
    assert repo.plan(profile="b").tokenizer == "qwen3"
    assert repo.plan(profile="b", tokenizer="llama3").tokenizer == "llama3"
    assert repo.call("profiles").profiles[0].tokenizer == "qwen3"


def test_an_unknown_vocabulary_lists_the_known_ones(with_own):
    with pytest.raises(InvalidInput, match="Known: own, cl100k_base"):
        with_own.plan(tokenizer="nope")
    plan = with_own.profiles("profiles: [{id: a, tokenizer: lama3}]").plan(profile="a")
    assert "profile 'a': unknown tokenizer 'lama3'; did you mean 'llama3'?" in plan.reason


def test_verify_says_that_it_lacks_the_packs_vocabulary(with_own):
    out = with_own.build(tokenizer="own")
    with_own.settings.clear()
    findings = with_own.call("verify", dir=str(out)).findings
    assert codes(findings) == ["pack.manifest"]
    assert "tokenizers.files" in findings[0].remedy
