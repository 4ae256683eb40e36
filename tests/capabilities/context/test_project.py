import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from majordomus import InvalidInput

from .conversations import CONVERSATIONS, call, check_records, log, say, step

LIMITS = st.fixed_dictionaries(
    {},
    optional={
        "tool_lines": st.integers(3, 40),
        "tool_chars": st.integers(40, 2000),
        "assistant_chars": st.integers(40, 2000),
        "user_chars": st.integers(40, 500),
        "json_depth": st.integers(1, 6),
        "json_keys": st.integers(1, 4),
    },
)


def project(registry, messages, **limits):
    fields = {"messages": messages, "limits": limits, "x_projection_metadata": "structured"}
    result = call(registry, "project", **fields)
    return result["messages"], result["_meta"]["projection"]


def test_records_come_only_when_asked_for(registry):
    assert list(call(registry, "project", messages=step(log(99)))) == ["messages"]


def test_no_cuts_give_a_ratio_of_zero(registry):
    _, report = project(registry, [say("user", "x" * 9000), say("system", "y" * 9000)])
    assert (report["truncations"], report["stats"]["compression_ratio"]) == ([], 0.0)


def test_each_role_has_its_cut(registry):
    long = "x" * 2000
    messages = [say("developer", long), say("user", long), say("assistant", long), *step(long)]
    projected, report = project(registry, messages, system_chars=100, user_chars=50)
    assert [len(message["content"] or "") for message in projected] == [100, 50, 1799, 0, 1599]
    assert [record["id"] for record in report["truncations"]] == [
        "trunc-msg0-hard-truncate-1",
        "trunc-msg1-hard-truncate-1",
        "trunc-msg2-free-text-1",
        "trunc-msg4-free-text-1",
    ]


def test_parts_are_located_and_numbered_within_their_message(registry):
    part = {"type": "text", "text": log(50), "cache_control": {"type": "ephemeral"}}
    projected, report = project(registry, step([part, {"type": "image_url"}, part]))
    assert projected[1]["content"][2]["cache_control"] == {"type": "ephemeral"}
    assert report["truncations"][1]["id"] == "trunc-msg1-tool-output-2"
    assert report["truncations"][1]["location"] == {
        "message_index": 1,
        "role": "tool",
        "field": "content",
        "tool_call_id": "c0",
        "part_index": 2,
    }


def test_arguments_are_cut_only_when_given_a_limit(registry):
    messages = step("done", arguments=json.dumps({"ids": list(range(900))}))
    assert project(registry, messages)[0] == messages
    projected, report = project(registry, messages, argument_chars=45)
    assert json.loads(projected[0]["tool_calls"][0]["function"]["arguments"]) == {
        "ids": [0, 1, 2, "... [897 items omitted] ..."]
    }
    assert report["truncations"][0]["location"]["tool_call_index"] == 0
    assert report["stats"]["original_size_chars"] == 0


def test_short_json_of_many_lines_is_not_cut_as_text(registry):
    messages = step(json.dumps(list(range(60)), indent=2))
    assert project(registry, messages)[0] == messages


def test_what_is_not_text_passes_through(registry):
    messages = [
        {"role": "assistant", "thinking_blocks": [{"thinking": "t" * 9000}], "tool_calls": 7},
        say("assistant", [{"type": "thinking", "thinking": "t" * 9000}, None], tool_calls=[3, {}]),
        say("tool", None, tool_call_id=[]),
        say("critic", "c" * 9000),
    ]
    assert project(registry, messages, argument_chars=40)[0] == messages
    assert call(registry, "fit", messages=messages)["messages"] == messages


def test_a_message_without_a_role_is_named(registry):
    with pytest.raises(InvalidInput) as caught:
        project(registry, [say("user", "hi"), {"content": "x"}])
    assert caught.value.field == "messages[1].role"


@given(CONVERSATIONS, LIMITS)
def test_records_add_up_and_a_second_pass_changes_nothing(registry, messages, limits):
    before = copy.deepcopy(messages)
    projected, report = project(registry, messages, **limits)
    assert messages == before
    check_records(messages, {"messages": projected, "_meta": {"projection": report}})
    again, report = project(registry, projected, **limits)
    assert (again, report["truncations"]) == (projected, [])


def test_results_in_another_format_pass_with_a_warning(registry):
    result = {"type": "tool_result", "tool_use_id": "t", "content": "line\n" * 500}
    request = {"messages": [{"role": "user", "content": [result]}]}
    passed = registry.call("context.project", request)
    assert passed.messages == request["messages"]
    assert "so it is not cut; set format to anthropic" in passed.warning
    cut = registry.call("context.project", request | {"format": "anthropic"})
    assert cut.messages != request["messages"]
    assert not cut.warning
