import json
from pathlib import Path
from statistics import mean

import pytest

from .conversations import call, check_fitted, check_records, count

FOLDER = Path(__file__).parents[4] / "shared" / "conversations"
FILES = sorted(FOLDER.glob("*.json"))
RECORDS = {"x_projection_metadata": "structured"}

pytestmark = pytest.mark.skipif(not FILES, reason="no conversations in ../shared/conversations")


def load(registry, file, share):
    messages = json.loads(file.read_bytes())
    system = count(registry, [message for message in messages if message["role"] == "system"])
    return messages, system + int((count(registry, messages) - system) * share)


def test_every_run_keeps_the_rules_and_uses_its_budget(registry):
    used = []
    for file in FILES:
        for share in (0.25, 0.5, 0.75):
            messages, budget = load(registry, file, share)
            result = call(registry, "fit", messages=messages, max_tokens=budget, **RECORDS)
            check_fitted(registry, messages, result, budget)
            used.append(result["tokens_after"] / budget)
    assert mean(used) >= 0.8


def test_a_buried_exception_stays_in_its_result(registry):
    messages, budget = load(registry, FOLDER / "holmes_buried_exception.json", 0.5)
    fitted = call(registry, "fit", messages=messages, max_tokens=budget)["messages"]
    line = "java.sql.SQLException: Connection pool exhausted - max pool size of 10 reached"
    assert any(line in message["content"] for message in fitted if message["role"] == "tool")


def test_most_steps_keep_the_previous_output_as_their_start(registry):
    stable = []
    for file in FILES:
        messages, budget = load(registry, file, 0.5)
        roles = [message["role"] for message in messages] + [None]
        previous = []
        for end in range(1, len(roles)):
            if roles[end - 1] == "user" or roles[end - 1] == "tool" != roles[end]:
                result = call(registry, "fit", messages=messages[:end], max_tokens=budget)
                if result["tokens_before"] > budget:
                    stable.append(result["messages"][: len(previous)] == previous)
                previous = result["messages"]
    assert mean(stable) >= 0.7


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_projection_is_accounted_for_and_final(registry, file):
    messages = json.loads(file.read_bytes())
    result = call(registry, "project", messages=messages, **RECORDS)
    check_records(messages, result)
    assert call(registry, "project", messages=result["messages"])["messages"] == result["messages"]


@pytest.mark.parametrize("budget", [4000, 7000, 7532, 9000])
def test_the_task_stays_though_a_demonstration_comes_first(registry, budget):
    messages = json.loads((FOLDER / "swe_pydicom_no_tools.json").read_bytes())
    assert messages[2] in call(registry, "fit", messages=messages, max_tokens=budget)["messages"]
