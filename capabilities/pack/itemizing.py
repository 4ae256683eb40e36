"""A selection taken apart again, for a reader who wants to see where its budget went."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from msgspec.structs import replace

from .composing.selecting import _selection
from .inputs import PackCall
from .select_types import BudgetShare, PackSelected, PackSelectInput, PartForm, SelectFormat
from .source.opening import open_source

_FORMS = {
    PartForm.WHOLE: "Whole files",
    PartForm.LINES: "Passages",
    PartForm.OUTLINE: "Outlines",
}
_FRAMES = "Headings and frames"
# A part follows its caption directly. An aside follows its heading and an empty line.
_FENCED = re.compile(
    r"^(?:## (?P<title>.*)\n|.*:)\n(?P<fence>`{3,}).*\n(?P<content>(?s:.*?))^(?P=fence)$",
    re.MULTILINE,
)


class _Block(NamedTuple):
    """The content of a part or, with a title, of an aside such as the map."""

    title: str | None
    content: str


def itemize(selected: PackSelected, request: PackSelectInput, call: PackCall) -> PackSelected:
    with open_source(_selection(request, call), call) as source:
        return _itemized(selected, request.format, source.tokenizer.count)


def _itemized(
    selected: PackSelected, format: SelectFormat, count: Callable[[str], int]
) -> PackSelected:
    read = _xml_blocks if format is SelectFormat.XML else _markdown_blocks
    blocks = list(read(selected.text)) if selected.text else []
    contents = [block.content for block in blocks if block.title is None]
    parts = [
        replace(part, text=text, tokens=count(text), numbered=part.form is PartForm.OUTLINE)
        for part, text in zip(selected.parts, contents, strict=True)
    ]
    spent = Counter(dict.fromkeys(_FORMS.values(), 0))
    for part, text in zip(selected.parts, contents, strict=True):
        spent[_FORMS[part.form]] += count(text)
    for title, content in blocks:
        if title is not None:
            spent[title] += count(content)
    spent[_FRAMES] = selected.tokens - spent.total()
    spending = [BudgetShare(what, tokens) for what, tokens in spent.items() if tokens > 0]
    return replace(selected, parts=parts, spending=spending)


def _markdown_blocks(text: str) -> Iterator[_Block]:
    return (_Block(found["title"], found["content"]) for found in _FENCED.finditer(text))


def _xml_blocks(text: str) -> Iterator[_Block]:
    for element in ElementTree.fromstring(text).iter():
        if element.tag == "part" or "title" in element.attrib:
            yield _Block(element.get("title"), "".join(element.itertext()).removeprefix("\n"))
