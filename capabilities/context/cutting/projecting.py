"""`context.project`: each message within fixed limits."""

from msgspec import UNSET, UnsetType

from majordomus.text import Cut, Shortened, cut_end, cut_json, cut_lines, cut_middle, locate, report

from ..conversation.messages import (
    RESULT_ROLES,
    SYSTEM_ROLES,
    MessageText,
    argument_texts,
    check_messages,
    content_texts,
    location_of,
    role_of,
    with_texts,
)
from ..message_types import ProjectInput, Projection, ProjectionLimits, ProjectionMeta


def project_messages(request: ProjectInput) -> Projection:
    check_messages(request.messages)
    messages = []
    cuts: list[Cut] = []
    for index, message in enumerate(request.messages):
        changed = []
        for text in content_texts(message) + argument_texts(message):
            value, made = _cut(text, role_of(message), request.limits)
            if made:
                changed.append(text._replace(value=value))
                cuts += locate(made, location_of(index, message, text))
        messages.append(with_texts(message, changed) if changed else message)
    return Projection(messages=messages, meta=records(cuts, request.x_projection_metadata))


def records(cuts: list[Cut], opt_in: str | None) -> ProjectionMeta | UnsetType:
    return ProjectionMeta(report(cuts)) if opt_in else UNSET


def _cut(text: MessageText, role: str, limits: ProjectionLimits) -> Shortened:
    whole: Shortened = (text.value, [])
    if text.call is not None:
        if limits.argument_chars is None:
            return whole
        return _cut_json(text.value, limits.argument_chars, limits) or whole
    if role in RESULT_ROLES:
        return _cut_json(text.value, limits.tool_chars, limits) or cut_lines(
            text.value,
            max_chars=limits.tool_chars,
            max_lines=limits.tool_lines,
            head_lines=limits.head_lines,
            tail_lines=limits.tail_lines,
        )
    if role == "assistant":
        return cut_middle(text.value, limits.assistant_chars)
    if role == "user" and limits.user_chars:
        return cut_end(text.value, limits.user_chars)
    if role in SYSTEM_ROLES and limits.system_chars:
        return cut_end(text.value, limits.system_chars)
    return whole


def _cut_json(text: str, max_chars: int, limits: ProjectionLimits) -> Shortened | None:
    return cut_json(
        text, max_chars=max_chars, max_depth=limits.json_depth, max_keys=limits.json_keys
    )
