"""A handler's questions. It cannot wait for an answer, so it runs again once there is one."""

from functools import lru_cache
from typing import Any

from .._errors import InputRequired, InvalidInput, Refused
from .._types.codec import Codec
from .._types.msgspec_codec import codec_for

_DEEPEST_ANSWER = 32


class Answers(dict[str, Any]):
    """Those given so far, as JSON. Nested calls share them, and so never number two alike."""

    _asked = 0
    unanswered: InputRequired | None = None

    def to(self, message: str, answer_type: Any, key: str | None) -> Any:
        self._asked += 1
        key, codec = key or f"q{self._asked}", _codec(answer_type)
        if key not in self:
            question = {"key": key, "message": message, "schema": codec.schema(type_lists=False)}
            remedy = f"call again, with an answer for the key {key!r}"
            self.unanswered = self.unanswered or InputRequired(
                message, remedy=remedy, data=question
            )
            raise self.unanswered
        if callable(self[key]):
            self[key] = self[key](codec.schema(type_lists=False))
        if self[key] is None:
            raise Refused(f"the question was declined: {message}")
        try:
            return codec.check(self[key], _DEEPEST_ANSWER)
        except InvalidInput as error:
            field = ".".join(filter(None, ["answers", key, error.field]))
            detail = f"the answer to {key!r} is wrong: {error.detail.removeprefix('input: ')}"
            raise InvalidInput(detail, field=field, remedy=error.remedy) from None


@lru_cache(maxsize=1024)
def _codec(answer_type: Any) -> Codec:
    return codec_for(answer_type, "a question", is_input=True)
