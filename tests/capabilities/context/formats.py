"""One made-up session in each format, and each provider's rules for a request."""

import json
from itertools import pairwise
from typing import NamedTuple

from hypothesis import strategies as st

from .conversations import is_json, log, pairs_hold

SEAL = "c2VhbGVk" * 60


class Answer(NamedTuple):
    """One answer of the model, and what came back. `calls` holds arguments with their result."""

    text: str = ""
    calls: tuple = ()
    user: str | None = None
    thinks: bool = False


def chat(task, answers):
    messages = [{"role": "user", "content": task}]
    for n, answer in enumerate(answers):
        message = {"role": "assistant", "content": answer.text or None}
        if answer.thinks:
            message["reasoning_content"] = log(9)
        messages.append(message)
        for at, (arguments, result) in enumerate(answer.calls):
            function = {"name": "run", "arguments": json.dumps(arguments)}
            call = {"id": f"c{n}_{at}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        if answer.user:
            messages.append({"role": "user", "content": answer.user})
    return messages


def anthropic(task, answers):
    messages = [{"role": "user", "content": task}]
    for n, answer in enumerate(answers):
        own = [{"type": "thinking", "thinking": log(9), "signature": SEAL}] * answer.thinks
        own += [{"type": "text", "text": answer.text}] * bool(answer.text)
        back = []
        for at, (arguments, result) in enumerate(answer.calls):
            own.append({"type": "tool_use", "id": f"c{n}_{at}", "name": "run", "input": arguments})
            content = [{"type": "text", "text": result}] if at % 2 else result
            back.append({"type": "tool_result", "tool_use_id": f"c{n}_{at}", "content": content})
        back += [{"type": "text", "text": answer.user}] * bool(answer.user)
        messages += [{"role": "assistant", "content": own}, {"role": "user", "content": back}]
    return messages


def responses(task, answers):
    items = [{"role": "user", "content": task}]
    for n, answer in enumerate(answers):
        if answer.thinks:
            items.append(
                {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": SEAL}
            )
        own = {"id": f"it_{n}"} if answer.thinks else {}
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            items.append({"type": "message", "role": "assistant", "content": content, **own})
        for at, (arguments, _) in enumerate(answer.calls):
            call = {"call_id": f"c{n}_{at}", "name": "run", "arguments": json.dumps(arguments)}
            items.append({"type": "function_call", **call, **own})
        for at, (_, result) in enumerate(answer.calls):
            output = [{"type": "input_text", "text": result}] if at % 2 else result
            items.append(
                {"type": "function_call_output", "call_id": f"c{n}_{at}", "output": output}
            )
        if answer.user:
            items.append({"role": "user", "content": [{"type": "input_text", "text": answer.user}]})
    return items


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def check_chat(messages):
    assert pairs_hold(messages)
    assert all(a["role"] != b["role"] or a["role"] == "tool" for a, b in pairwise(messages))
    for message in messages:
        assert message["content"] or message.get("tool_calls")
        for call in message.get("tool_calls", []):
            assert isinstance(json.loads(call["function"]["arguments"]), dict)


def check_anthropic(messages):
    assert all(a["role"] != b["role"] for a, b in pairwise(messages))
    calls = []
    for message in messages:
        own = blocks(message["content"])
        assert own and all(block["text"].strip() for block in own if block["type"] == "text")
        assert [block.get("tool_use_id") for block in own[: len(calls)]] == calls
        assert not any(block["type"] == "tool_result" for block in own[len(calls) :])
        calls = [block["id"] for block in own if block["type"] == "tool_use"]
        assert all(isinstance(block.get("input", {}), dict) for block in own)
    assert not calls


def check_responses(items):
    waiting, reasoned = set(), None
    for item, following in pairwise([*items, {}]):
        if item.get("type") == "reasoning":
            reasoned = item["id"].replace("rs", "it")
            assert (item["encrypted_content"], following["id"]) == (SEAL, reasoned)
        elif "id" in item:
            assert item["id"] == reasoned
        if item.get("type") == "function_call":
            assert is_json(item["arguments"])
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            waiting.remove(item["call_id"])
    assert not waiting


FORMATS = {
    "openai-chat": (chat, check_chat),
    "anthropic": (anthropic, check_anthropic),
    "openai-responses": (responses, check_responses),
}


def user_texts(messages):
    users = (blocks(m["content"]) for m in messages if m.get("role") == "user")
    return [block["text"] for own in users for block in own if "text" in block]


def results(messages):
    """Each result's text, by its call's id."""
    found = {}
    for message in messages:
        for holder in (message, *blocks(message.get("content"))):
            keys = {"tool_call_id", "tool_use_id"} & holder.keys()
            if keys or "output" in holder:
                content = holder.get("output") or holder["content"]
                found[holder[keys.pop() if keys else "call_id"]] = blocks(content)[0].get("text")
    return found


_TEXTS = st.builds(
    lambda word, times: word * times,
    st.sampled_from(["ok ", "a line\n", "ERROR 7\n", "𒀀𒀁", "def f(x):\n    return x\n"]),
    st.sampled_from([1, 7, 40, 200]),
)
_ROWS = st.builds(
    lambda rows, indent: json.dumps(
        [{"id": n, "a": {"b": [n]}} for n in range(rows)], indent=indent
    ),
    st.sampled_from([3, 60]),
    st.sampled_from([None, 2]),
)
_ARGUMENTS = st.just({}) | st.builds(lambda text: {"path": "a.py", "text": text}, _TEXTS)
_CALLS = st.lists(st.tuples(_ARGUMENTS, _TEXTS | _ROWS), min_size=1, max_size=3).map(tuple)
_SAID = st.sampled_from(["yes, go on", "never touch settings.py", log(30)])
ANSWERS = st.lists(
    st.builds(Answer, _TEXTS, st.just(()), _SAID, st.booleans())
    | st.builds(Answer, st.just("") | _TEXTS, _CALLS, st.none() | _SAID, st.booleans())
    | st.builds(Answer, st.just(""), _CALLS, st.none(), st.booleans()),
    min_size=1,
    max_size=14,
)
