"""Where a selection's budget went, for a reader who wants to see that."""

from collections import Counter
from collections.abc import Callable

from msgspec.structs import replace

from ..select_types import BudgetShare, PackSelected, PartForm
from .draft import Draft

_FORMS = {
    PartForm.WHOLE: "Whole files",
    PartForm.LINES: "Passages",
    PartForm.OUTLINE: "Outlines",
}
_FRAMES = "Headings and frames"


def itemized(selected: PackSelected, draft: Draft, count: Callable[[str], int]) -> PackSelected:
    if not selected.text:
        return replace(selected, spending=[])
    spent, parts = Counter(dict.fromkeys(_FORMS.values(), 0)), []
    for part, text in zip(selected.parts, draft.contents(), strict=True):
        numbered = part.form is PartForm.OUTLINE
        parts.append(replace(part, text=text, tokens=count(text), numbered=numbered))
        spent[_FORMS[part.form]] += count(text)
    spent.update({title: count(content) for title, content in draft.asides.items()})
    spent[_FRAMES] = selected.tokens - spent.total()
    spending = [BudgetShare(what, tokens) for what, tokens in spent.items() if tokens > 0]
    return replace(selected, parts=parts, spending=spending)
