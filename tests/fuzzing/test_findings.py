"""The fuzzer's targets still run, and what it has found stays mended."""

import gc
import json
import sys

import pytest

from majordomus import Registry
from majordomus.capabilities.pack import pack
from majordomus.text import MIN_CHARS, cut_json

from .targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_each_target_takes_its_seeds_and_their_halves(name):
    with TARGETS[name]() as (check, seeds):
        assert seeds
        for seed in seeds:
            check(seed)
            check(seed[: len(seed) // 2])


@pytest.mark.parametrize(
    "markers", [{"_omitted_keys": 10**30}, {"_" * n + "omitted_keys": 1 for n in range(1, 30)}]
)
def test_cut_json_keeps_its_limit_when_keys_look_like_its_markers(markers):
    source = json.dumps({"a": "x" * 99} | markers)
    text, _ = cut_json(source, max_chars=MIN_CHARS, max_depth=2, max_keys=2)
    assert json.loads(text) == {"_omitted_keys": 1 + len(markers)}


def test_calls_outside_a_repository_do_not_wear_out_the_references_to_none(tmp_path):
    with Registry([pack], root=tmp_path) as registry:
        counts = []
        for _ in range(2):
            for _ in range(200):
                registry.call("pack.profiles", {})
            gc.collect()
            counts.append(sys.getrefcount(None))
    assert counts[1] > counts[0] - 100
