"""A handler's questions: answered ahead with `--answer`, or at a prompt on a terminal."""

import os
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from majordomus import InputRequired, InvalidInput
from majordomus.extend import Invocation

from .prompts import json_or_text, outline, prompt_for
from .streams import print_note

ANSWER_FLAG = "--answer"

T = TypeVar("T")


def read_answers(assignments: Iterable[str]) -> dict[str, Any]:
    answers = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (key and equals) or key in answers:
            raise InvalidInput(
                f"{ANSWER_FLAG} takes KEY=VALUE, once for each key",
                remedy=f"""write it as in {ANSWER_FLAG} 'sure={{"yes": true}}'""",
            )
        answers[key] = json_or_text(text, f"answers.{key}")
    return answers


def answering(
    invoke: Callable[[Invocation], T], invocation: Invocation, assignments: Iterable[str]
) -> T:
    """Invoke until the handler has no question left."""
    invoke = _trying_texts(invoke, assignments)
    asked: dict[str, Any] = {}
    while True:
        try:
            return invoke(invocation)
        except InputRequired as error:
            question = error.data or {}
            # A handler may raise this error itself, and no answer would then end it.
            if "schema" not in question or question.get("key") in (None, *invocation.answers):
                raise
            if not (os.isatty(0) and os.isatty(2)):
                raise _with_flag(error, question) from None
            asked = question
            print_note(asked.get("message", error.detail))
        except InvalidInput as error:
            if not asked or not f"{error.field}.".startswith(f"answers.{asked['key']}."):
                raise
            print_note(error.detail)
        # This process holds every answer, and so needs no state, which a slow typist would outlast.
        answers = {**invocation.answers, asked["key"]: prompt_for(asked["schema"])}
        invocation = msgspec.structs.replace(invocation, answers=answers)


def _trying_texts(
    invoke: Callable[[Invocation], T], assignments: Iterable[str]
) -> Callable[[Invocation], T]:
    """Only the question knows whether `zip=12345` is a number or a text, and it may be remote."""
    typed = {key: text for key, _, text in (each.partition("=") for each in assignments)}
    texts: dict[str, str] = {}

    def attempt(invocation: Invocation) -> T:
        answers = {**invocation.answers, **texts}
        try:
            return invoke(msgspec.structs.replace(invocation, answers=answers))
        except InvalidInput as error:
            key = next((each for each in typed if error.field == f"answers.{each}"), None)
            if key is None or not isinstance(answers[key], int | float):
                raise
            texts[key] = typed[key]
            try:
                return attempt(invocation)
            except InvalidInput as again:
                raise (error if again.field == error.field else again) from None

    return attempt


def _with_flag(error: InputRequired, question: dict[str, Any]) -> InputRequired:
    import shlex

    flag = shlex.join([ANSWER_FLAG, f"{question['key']}={outline(question['schema'])}"])
    error.remedy = f"add {flag} before the command, or run it on a terminal"
    error.data = {name: each for name, each in question.items() if name != "state"}
    return error
