"""Just enough of a JSON-RPC message to know which request it opens, answers or cancels."""

import msgspec

RequestId = int | str


class _Params(msgspec.Struct):
    requestId: RequestId | None = None


class Envelope(msgspec.Struct):
    id: RequestId | None = None
    method: str | None = None
    params: _Params | None = None

    @property
    def opens(self) -> RequestId | None:
        return self.id if self.method else None

    @property
    def answers(self) -> RequestId | None:
        return None if self.method else self.id

    @property
    def cancels(self) -> RequestId | None:
        is_cancellation = self.method == "notifications/cancelled"
        return self.params.requestId if is_cancellation and self.params else None


_decode = msgspec.json.Decoder(Envelope).decode


def read_envelope(message: bytes) -> Envelope:
    try:
        return _decode(message)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return Envelope()  # the SDK answers what is malformed
