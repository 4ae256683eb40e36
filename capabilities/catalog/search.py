"""Finding capabilities by the words that describe them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from majordomus import Caller, Capability, Registry
from majordomus.text import count_terms, rank

from .listing import visible
from .reports import FoundCapabilities, FoundCapability, SearchRequest

# The name and the summary say what a capability is for. The rest also tells of side issues.
_NAME, _SUMMARY, _DETAIL = 2.0, 1.0, 0.5

_TERMS: WeakKeyDictionary[Capability[Any, Any], Mapping[str, float]] = WeakKeyDictionary()


def search_visible(registry: Registry, caller: Caller, request: SearchRequest) -> FoundCapabilities:
    """What the caller may not use takes no part, so it cannot even move the order."""
    among = None if request.among is None else set(request.among)
    documents = {
        each: _terms_of(each)
        for each in visible(registry, caller)
        if each.runs and (among is None or each.id in among)
    }
    named = [each for each in documents if each.id == request.query.strip()]
    ranked = [each for each, _ in rank(dict.fromkeys(count_terms(request.query), 1), documents)]
    return FoundCapabilities(
        [
            FoundCapability(each.id, each.kind, each.summary, each.input.schema())
            for each in list(dict.fromkeys(named + ranked))[: request.limit]
        ]
    )


def _terms_of(capability: Capability[Any, Any]) -> Mapping[str, float]:
    if capability not in _TERMS:
        terms: dict[str, float] = defaultdict(float)
        for text, weight in _texts_of(capability):
            for term, count in count_terms(text).items():
                terms[term] += count * weight
        _TERMS[capability] = dict(terms)
    return _TERMS[capability]


def _texts_of(capability: Capability[Any, Any]) -> Iterator[tuple[str, float]]:
    yield capability.id, _NAME
    yield " ".join([capability.summary, *capability.tags]), _SUMMARY
    yield capability.description.partition("\n\n")[2], _DETAIL
    for field in capability.input_shape.fields.values():
        scalar = field.scalar or field.item
        choices = scalar.choices if scalar else ()
        yield " ".join([field.name, field.description, *map(str, choices)]), _DETAIL
