import copy
import json
from itertools import pairwise
from math import ceil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from majordomus import Refused

from .conversations import (
    CONVERSATIONS,
    call,
    check_fitted,
    count,
    log,
    pairs_hold,
    say,
    step,
    task,
)


def fit(registry, messages, budget):
    fields = {"messages": messages, "max_tokens": budget, "x_projection_metadata": "structured"}
    result = call(registry, "fit", **fields)
    check_fitted(registry, messages, result, budget)
    return result


def actions(result):
    return [taken["action"] for taken in result["steps"]]


def test_a_conversation_at_its_budget_is_unchanged(registry):
    messages = task(3, lines=200)
    result = call(registry, "fit", messages=messages, max_tokens=count(registry, messages))
    assert (result["messages"], result["steps"], result["fallback"]) == (messages, [], None)
    assert "_meta" not in result


def test_old_results_shrink_before_any_step_goes(registry):
    messages = task(3, lines=200)
    result = fit(registry, messages, 5000)
    assert actions(result) == ["shrink_old_results"]
    assert result["messages"][-1] == messages[-1]


def test_the_task_stays_and_old_steps_go(registry):
    messages = task(20)
    result = fit(registry, messages, 1000)
    assert result["messages"][:2] == messages[:2]
    assert result["messages"][2:] == messages[2 - len(result["messages"]) :]
    assert actions(result) == ["drop_steps"]


def test_a_recent_result_shrinks_last_and_keeps_its_error(registry):
    output = f"{log(400)}\nValueError: bad port\n{log(400)}"
    result = fit(registry, task(5) + step(output), 800)
    assert actions(result) == ["drop_steps", "shrink_recent_results"]
    assert "\nValueError: bad port\n" in result["messages"][-1]["content"]


def test_a_result_larger_than_the_budget_spares_a_short_history(registry):
    assert actions(fit(registry, task(2) + step(log(900)), 800)) == ["shrink_recent_results"]


def test_parallel_results_stay_or_go_together_though_ids_repeat(registry):
    messages = task(0) + [m for n in range(4) for m in step(log(n + 1), log(3), log(2))]
    for budget in range(30, count(registry, messages), 7):
        assert len(fit(registry, messages, budget)["messages"]) % 4 == 2


def test_a_long_argument_stays_whole_or_its_step_goes(registry):
    write = step("written", arguments=json.dumps({"path": "a.py", "text": log(100)}))
    messages = task(0) + write + step(log(300))
    assert fit(registry, messages + step("ok"), 2500)["messages"][2] == write[0]
    assert write[0] not in fit(registry, messages + step("ok"), 900)["messages"]


def test_a_first_message_that_does_not_fit_goes_and_a_user_still_opens(registry):
    turns = [say("assistant", "One."), say("user", "Two?"), say("assistant", "Two.")]
    messages = [say("user", log(300)), *turns, say("user", "Three?")]
    assert fit(registry, messages, 300)["messages"] == messages[2:]


def test_the_first_message_returns_once_it_fits_again(registry):
    messages = [say("user", log(20)), say("user", log(25)), say("user", "And?")]
    assert fit(registry, messages, 300)["messages"] == [messages[0], messages[2]]


def test_a_system_prompt_over_the_budget_is_refused_with_the_numbers(registry):
    with pytest.raises(Refused) as caught:
        fit(registry, [say("system", " a" * 100), say("user", "Hi")], 50)
    assert "112 tokens, and the budget is 50" in caught.value.detail
    assert (caught.value.data["system_tokens"], caught.value.data["latest_user_tokens"]) == (104, 5)


def test_tools_and_calls_count(registry):
    tool = {"type": "function", "function": {"name": "run", "description": " a" * 500}}
    assert 500 < count(registry, [], tools=[tool]) < 550
    assert 500 < count(registry, step("", arguments=" a" * 500)) < 550


@pytest.mark.parametrize("size", [4, 2_000_000])
def test_an_image_costs_the_same_whatever_its_length(registry, size):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * size}}
    assert count(registry, [say("user", [image])]) == 1452


@pytest.mark.parametrize(
    ("fields", "estimated", "margin"),
    [
        ({"model": "gpt-4o-mini"}, False, 0),
        ({"model": "claude-sonnet-4-5"}, True, 0.15),
        ({"model": "gpt-4", "margin": 0.5}, True, 0.5),
    ],
)
def test_another_tokenizer_gets_a_margin(registry, fields, estimated, margin):
    result = call(registry, "fit", messages=task(20), max_tokens=1000, **fields)
    assert (result["estimated"], result["margin"]) == (estimated, margin)
    plain = count(registry, result["messages"])
    assert ceil(plain * (1 + margin) - 1e-9) == result["tokens_after"] <= 1000


def test_a_growing_conversation_mostly_keeps_its_start(registry):
    outputs = [fit(registry, task(steps), 3000)["messages"] for steps in range(30, 61)]
    changes = [a for a, b in pairwise(outputs) if b[: len(a)] != a]
    assert len(changes) <= 4


@given(CONVERSATIONS, st.floats(0.02, 1))
def test_the_rules_always_hold(registry, messages, share):
    budget = max(1, int(count(registry, messages) * share))
    users = [message for message in messages if message["role"] == "user"]
    whole = [m for m in messages if m["role"] in ("system", "developer")] + users[-1:]
    if count(registry, whole) > budget:
        with pytest.raises(Refused):
            fit(registry, messages, budget)
        return
    before = copy.deepcopy(messages)
    fitted = fit(registry, messages, budget)["messages"]
    assert messages == before
    if users and count(registry, whole + users[:-1][:1]) <= budget:
        assert next(message for message in fitted if message["role"] == "user") == users[0]
    assert fit(registry, fitted, budget)["messages"] == fitted


@given(CONVERSATIONS.flatmap(st.permutations), st.integers(1, 3000))
def test_a_disordered_conversation_fits_or_is_refused(registry, messages, budget):
    try:
        result = call(registry, "fit", messages=messages, max_tokens=budget)
    except Refused as refusal:
        assert refusal.data["required_tokens"] > budget
    else:
        assert count(registry, result["messages"]) == result["tokens_after"] <= budget
        assert pairs_hold(result["messages"]) or not pairs_hold(messages)
