"""Files in a request: the parts of a form, or the body itself. A large one goes to disk."""

import io
import weakref
from collections.abc import Mapping
from typing import Any

from litestar.datastructures import UploadFile

from majordomus import File, InvalidInput
from majordomus.extend import Field

from ..files import is_file_list
from ..web import JSON
from ..web.endpoint import WebRequest, header, is_json, read_json
from ..web.problems import ProtocolError
from .dispositions import DISPOSITION, read_file_name
from .routes import FORM

Parts = dict[str, list[File | str]]

# What curl and others send when they are not told a type. The name's ending says more.
_UNTYPED = ("application/octet-stream", "application/x-www-form-urlencoded")


async def read_upload(files: Mapping[str, Field], request: WebRequest) -> None:
    """Sets `request.state.parts`, which is None for a body of JSON or none at all."""
    content_type = header(request.headers, "content-type") or ""
    disposition = header(request.headers, DISPOSITION) or ""
    name = read_file_name(disposition.encode("latin-1").decode(errors="replace"))
    request.state.parts = None
    if request.content_type[0] == FORM:
        request.state.parts = await _form(request)
    elif name is None and is_json(content_type):
        await read_json(request)
    elif len(files) == 1:
        (field,) = files
        upload = UploadFile(content_type, name or field, headers={"content-type": content_type})
        async for chunk in request.stream():
            await upload.write(chunk)
        file = _file(upload)
        request.state.parts = {field: [file]} if content_type or name or file.size else {}
    elif content_type or await request.body():
        remedy = f"send `Content-Type: {FORM}`, or {JSON}"
        raise ProtocolError(415, "this route takes several files, each under its name", remedy)


def files_of(field: Field, parts: list[File | str]) -> Any:
    """The field's value, or None: a browser sends an empty text where no file was chosen."""
    files = [each for each in parts if isinstance(each, File)]
    if any(each and isinstance(each, str) for each in parts):
        detail = f"{field.name}: expected a file, got text"
        remedy = f"give the part a filename, as `curl -F {field.name}=@FILE` does"
        raise InvalidInput(detail, field=field.name, remedy=remedy)
    if is_file_list(field):
        return files or None
    if len(files) > 1:
        detail = f"{field.name}: given {len(files)} times, but it takes one file"
        raise InvalidInput(detail, field=field.name, remedy="give it once")
    return files[0] if files else None


async def _form(request: WebRequest) -> Parts:
    try:
        form = await request.form()
    except (UnicodeError, LookupError):
        remedy = "send text as UTF-8, and give each file's part a filename"
        raise InvalidInput("a part of the form is no text, and no file", remedy=remedy) from None
    parts: Parts = {}
    for name, part in form.multi_items():
        parts.setdefault(name, []).append(_file(part) if isinstance(part, UploadFile) else part)
    return parts


def _file(upload: UploadFile) -> File:
    """litestar closes an upload with its request, but a handler may keep its `File`."""
    spool, upload.file = upload.file, io.BytesIO()  # type: ignore[assignment]
    stated = {name.lower(): value for name, value in upload.headers.items()}.get("content-type")
    file = File(upload.filename, None if stated in _UNTYPED else stated, spool)
    weakref.finalize(file, spool.close)
    return file
