"""A file's name in the header `Content-Disposition` (RFC 6266)."""

import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from urllib.parse import quote

DISPOSITION = "content-disposition"


def write_disposition(name: str, kind: str = "attachment") -> str:
    plain = re.sub(r"[^\w .,()+=@-]", "_", name, flags=re.ASCII)
    exact = "" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}"
    return f'{kind}; filename="{plain}"{exact}'


def read_file_name(disposition: str) -> str | None:
    message = Message()
    message[DISPOSITION] = disposition
    parameters = message.get_params([], header=DISPOSITION)
    names = [value for key, value in parameters if key == "filename"]
    # `filename*`, which wins, is sorted last.
    return collapse_rfc2231_value(names[-1]) if names else None
