"""Small conversations to test with, and the rules that every fitted one must meet."""

import json

import msgspec
from hypothesis import strategies as st


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


def step(*results, ids=None, arguments="{}"):
    ids = ids or [f"c{n}" for n in range(len(results))]
    function = {"name": "run", "arguments": arguments}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    answers = [say("tool", text, tool_call_id=id) for id, text in zip(ids, results, strict=True)]
    return [say("assistant", None, tool_calls=calls), *answers]


def log(lines, name="job"):
    return "\n".join(f"{name} handled request {n} in good time" for n in range(lines))


def task(steps, lines=10):
    messages = [say("system", "Be brief."), say("user", "Fix the build.")]
    for n in range(steps):
        messages += step(log(lines, f"job{n}"), ids=[f"c{n}"])
    return messages


def call(registry, name, **fields):
    return msgspec.to_builtins(registry.call(f"context.{name}", fields))


def count(registry, messages, **fields):
    return call(registry, "fit", messages=messages, max_tokens=10**9, **fields)["tokens_before"]


def pairs_hold(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = [entry["id"] for entry in message.get("tool_calls") or []]
    return not waiting


def is_json(text):
    try:
        json.loads(text)
    except (TypeError, ValueError):
        return False
    return True


def check_records(original, result):
    """The records account for every difference between the input and the output."""
    records = result["_meta"]["projection"]["truncations"]
    assert len({record["id"] for record in records}) == len(records)
    for record in records:
        parts = [record["kept"], *(record["kept"].get(side, {}) for side in ("head", "tail"))]
        for unit, size in record["original_size"].items():
            assert sum(part.get(unit, 0) for part in parts) + record["omitted"][unit] == size
    places = [(record["location"]["message_index"], record["type"]) for record in records]
    gone = {index for index, kind in places if kind == "message_dropped"}
    cut = {index for index, _ in places}
    locations = [record["location"] for record in records]
    cut_calls = {place["message_index"] for place in locations if "tool_call_index" in place}
    survivors = [(index, message) for index, message in enumerate(original) if index not in gone]
    for (index, before), after in zip(survivors, result["messages"], strict=True):
        assert (before != after) == (index in cut)
        free = dict.fromkeys(["content", *(["tool_calls"] if index in cut_calls else [])])
        assert before | free == after | free
        if before["role"] == "tool" and is_json(before["content"]):
            assert is_json(after["content"])


def check_fitted(registry, original, result, budget):
    messages = result["messages"]
    assert count(registry, messages) == result["tokens_after"] <= budget
    assert pairs_hold(messages)
    for roles, keep in ((("system", "developer"), 0), (("user",), -1)):
        before = [message for message in original if message["role"] in roles]
        after = [message for message in messages if message["role"] in roles]
        assert after[keep:] == before[keep:]
    check_records(original, result)


_WORDS = st.sampled_from(["ok ", "a line\n", "ERROR 7\n", "𒀀𒀁", "w" * 150 + "\n", "12"])
_TEXT = st.builds(lambda word, times: word * times, _WORDS, st.sampled_from([0, 1, 7, 40, 200]))
_JSON = st.builds(
    lambda text, rows, indent: json.dumps(
        {"note": text, "rows": [{"id": n, "a": {"b": {"c": [n]}}} for n in range(rows)]},
        indent=indent,
    ),
    _TEXT,
    st.sampled_from([0, 3, 60]),
    st.sampled_from([None, 2]),
)
_IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA", "detail": "low"}}
_PARTS = st.lists(_TEXT.map(lambda text: {"type": "text", "text": text}) | st.just(_IMAGE))
_TURN = st.one_of(
    st.builds(say, st.sampled_from(["user", "assistant"]), _TEXT | _PARTS).map(lambda m: [m]),
    st.builds(say, st.sampled_from(["system", "developer"]), _WORDS).map(lambda m: [m]),
    st.builds(
        lambda results, arguments: step(*results, arguments=arguments),
        st.lists(_TEXT | _JSON | _PARTS, min_size=1, max_size=3),
        st.just("{}") | _JSON,
    ),
)
CONVERSATIONS = st.lists(_TURN, min_size=2, max_size=12).map(
    lambda turns: [message for turn in turns for message in turn]
)
