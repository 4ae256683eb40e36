"""Reading OpenAI chat messages, which are open objects, and changing copies of them."""

from typing import Any, NamedTuple

from msgspec import UNSET, UnsetType

from majordomus import InvalidInput
from majordomus.text import CutLocation

from ..message_types import Message

SYSTEM_ROLES = ("system", "developer")
# `function` is the role that results had before tool calls.
RESULT_ROLES = ("tool", "function")
_ANTHROPIC_BLOCKS = ("tool_use", "tool_result")


class MessageText(NamedTuple):
    """A message's content, one text part of it, or one call's arguments."""

    value: str
    part: int | None = None
    call: int | None = None


def check_messages(messages: list[Message]) -> None:
    for index, message in enumerate(messages):
        if not isinstance(message.get("role"), str):
            raise InvalidInput(
                f"message {index} has no role",
                field=f"messages[{index}].role",
                remedy="give each message a role: system, developer, user, assistant or tool",
            )


def check_cuttable(messages: list[Message]) -> None:
    """Only for a conversation that must lose something: one that fits passes as it came."""
    for index, message in enumerate(messages):
        _check_content(index, message)


def role_of(message: Message) -> str:
    role: str = message["role"]
    return role.lower()


def _check_content(index: int, message: Message) -> None:
    """Refuse what could be neither shrunk nor kept with its call."""
    content, field = message.get("content"), f"messages[{index}].content"
    parts = content if isinstance(content, list) else []
    kinds = [part.get("type") if isinstance(part, dict) else None for part in parts]
    for at, kind in enumerate(kinds):
        if kind in _ANTHROPIC_BLOCKS:
            raise InvalidInput(
                f"message {index} has a {kind} block, which is Anthropic's format, not OpenAI's",
                field=f"{field}[{at}]",
                remedy="give calls as an assistant's tool_calls, and each result as a message "
                "with the role tool and a tool_call_id",
            )
    if role_of(message) in RESULT_ROLES and (isinstance(content, dict) or None in kinds):
        raise InvalidInput(
            f"the content of message {index} is neither text nor a list of content parts",
            field=field,
            remedy="give a tool's result as JSON text, as from json.dumps or JSON.stringify",
        )


def is_text_part(part: Any) -> bool:
    if not isinstance(part, dict):
        return False
    return part.get("type") == "text" and isinstance(part.get("text"), str)


def content_texts(message: Message) -> list[MessageText]:
    content = message.get("content")
    if isinstance(content, str):
        return [MessageText(content)]
    if isinstance(content, list):
        return [
            MessageText(part["text"], at) for at, part in enumerate(content) if is_text_part(part)
        ]
    return []


def tool_calls(message: Message) -> list[tuple[int, dict[str, Any]]]:
    """The message's calls, each with its index."""
    calls = message.get("tool_calls")
    if not isinstance(calls, list):
        return []
    return [(at, call) for at, call in enumerate(calls) if isinstance(call, dict)]


def argument_texts(message: Message) -> list[MessageText]:
    texts = []
    for at, call in tool_calls(message):
        function = call.get("function")
        if isinstance(function, dict) and isinstance(function.get("arguments"), str):
            texts.append(MessageText(function["arguments"], call=at))
    return texts


def with_texts(message: Message, texts: list[MessageText]) -> Message:
    """A copy of the message with these texts in their places."""
    copy = {key: list(item) if isinstance(item, list) else item for key, item in message.items()}
    for value, part, at in texts:
        if at is not None:
            call = copy["tool_calls"][at]
            copy["tool_calls"][at] = call | {"function": call["function"] | {"arguments": value}}
        elif part is not None:
            copy["content"][part] = copy["content"][part] | {"text": value}
        else:
            copy["content"] = value
    return copy


def location_of(index: int, message: Message, text: MessageText | None = None) -> CutLocation:
    """Where a text stands, or without one, the whole message."""
    call_id = _id(message.get("tool_call_id"))
    if text is None:
        return CutLocation(index, message["role"], tool_call_id=call_id)
    if text.call is not None:
        call_id = _id(message["tool_calls"][text.call].get("id"))
        return CutLocation(index, message["role"], "arguments", call_id, tool_call_index=text.call)
    part = UNSET if text.part is None else text.part
    return CutLocation(index, message["role"], "content", call_id, part_index=part)


def _id(value: Any) -> str | UnsetType:
    return value if isinstance(value, str) else UNSET
