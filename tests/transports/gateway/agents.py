"""Agent loops on the official clients. Each sends its whole history, and streams every other turn.

A loop yields after each turn: the history so far, and the headers of the answer.
"""

import json
from itertools import count

import anthropic
import openai

ORDER = "Find the bug, and never touch settings.py."
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}
MARK = {"cache_control": {"type": "ephemeral"}}
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "YPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="
)


def result_of(turn):
    """Logs, source and JSON of many sizes. One in 25 is larger than the window."""
    lines = range(1500 if turn % 25 == 24 else 2 + turn * 7 % 30)
    if turn % 3 == 0:
        return json.dumps({"rows": [{"id": turn * 100 + at, "state": "open"} for at in lines]})
    if turn % 3 == 1:
        return "".join(f"def step_{turn}_{at}(x):\n    return x + {at}\n\n" for at in lines)
    return "".join(f"12:00:{at % 60:02} INFO worker {turn} took job {at}\n" for at in lines)


def on_messages(url, model):
    client = anthropic.Anthropic(base_url=url, api_key="own-key", max_retries=0)
    history = [{"role": "user", "content": [{"type": "text", "text": ORDER}]}]
    fixed = {
        "model": model,
        "max_tokens": 1100,
        "thinking": {"type": "enabled", "budget_tokens": 1024},
        "system": [{"type": "text", "text": "You fix bugs.", **MARK}],
        "tools": [{"name": "read", "input_schema": SCHEMA, **MARK}],
    }
    for turn in count(1):
        # Two more marks move along with the conversation, so all four are in use.
        sent = list(history)
        for at in {len(sent) - 1, max(0, len(sent) - 3)}:
            *rest, last = sent[at]["content"]
            sent[at] = {"role": "user", "content": [*rest, last | MARK]}
        # As they are: checking each block against the client's types would take most of the time.
        request = fixed | {"messages": [], "extra_body": {"messages": sent}}
        if turn % 2:
            with client.messages.stream(**request) as stream:
                answer, headers = stream.get_final_message(), stream.response.headers
        else:
            raw = client.messages.with_raw_response.create(**request)
            answer, headers = raw.parse(), raw.headers
        blocks = [block.to_dict(exclude_none=True) for block in answer.content]
        content = result_of(turn)
        if turn % 10 == 0:
            source = {"type": "base64", "media_type": "image/png", "data": PIXEL}
            content = [{"type": "text", "text": content}, {"type": "image", "source": source}]
        reply = [
            {"type": "tool_result", "tool_use_id": block["id"], "content": content}
            for block in blocks
            if block["type"] == "tool_use"
        ]
        if not reply or turn % 8 == 0:
            reply.append({"type": "text", "text": f"Go on with part {turn}."})
        history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": reply}]
        yield fixed | {"messages": history}, headers


def on_responses(url, model):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="own-key", max_retries=0)
    history = [{"role": "user", "content": [{"type": "input_text", "text": ORDER}]}]
    fixed = {
        "model": model,
        "instructions": "You fix bugs.",
        "tools": [{"type": "function", "name": "read", "parameters": SCHEMA}],
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": "loop",
        "store": False,
    }
    for turn in count(1):
        request = fixed | {"input": [], "extra_body": {"input": history}}
        raw = client.responses.with_raw_response.create(**request, stream=bool(turn % 2))
        answer = list(raw.parse())[-1].response if turn % 2 else raw.parse()
        items = [item.to_dict() for item in answer.output]
        output = result_of(turn)
        if turn % 10 == 0:
            image = {"type": "input_image", "image_url": f"data:image/png;base64,{PIXEL}"}
            output = [{"type": "input_text", "text": output}, image]
        reply = [
            {"type": f"{item['type']}_output", "call_id": item["call_id"], "output": output}
            for item in items
            if "call_id" in item
        ]
        if not reply or turn % 8 == 0:
            reply.append({"role": "user", "content": f"Go on with part {turn}."})
        history += items + reply
        yield fixed | {"input": history}, raw.headers


def on_chat(url, model):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="own-key", max_retries=0)
    history = [{"role": "system", "content": "You fix bugs."}, {"role": "user", "content": ORDER}]
    tool = {"type": "function", "function": {"name": "read", "parameters": SCHEMA}}
    fixed = {"model": model, "tools": [tool]}
    for turn in count(1):
        request = fixed | {"messages": [], "extra_body": {"messages": history}}
        raw = client.chat.completions.with_raw_response.create(**request, stream=bool(turn % 2))
        if turn % 2:
            first, _ = raw.parse()
            message = first.choices[0].delta.to_dict()
        else:
            message = raw.parse().choices[0].message.to_dict()
        reply = [
            {"role": "tool", "tool_call_id": call["id"], "content": result_of(turn)}
            for call in message.get("tool_calls", [])
        ]
        history += [message, *(reply or [{"role": "user", "content": f"Go on with part {turn}."}])]
        yield fixed | {"messages": history}, raw.headers
