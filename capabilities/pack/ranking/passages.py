"""The second round: the passages of the best files against the question."""

import math
from dataclasses import dataclass

from ..indexing.corpus import IndexedFile
from ..indexing.digests import plain_name
from ..indexing.outlines import Outlines, PassageContent
from ..outlining.outline import Passage
from .files import FileRanking, RankedFile, damping, terms_of_name
from .question import FileReference, Question

# Each sign counts this much beside the best match of a passage's text, which counts 1.
_FILE = 1.5
_OWN_NAME = 0.3
_NAMED = 0.5
_PLACE = 0.6
_NEIGHBOUR = 0.15
# A long passage takes the room of several short ones. Conditions are where behaviour is decided.
_LENGTH = 0.1
_LOGIC = 0.04
# A passage's caption and frame cost about as much as this many characters.
_FRAME_CHARS = 120

_USUAL_TERMS = 120
_SURELY_NAMED = 0.5
_MOST_WORDS_TOLD = 4

# Parsing is what takes the time, so files are opened only while they can still matter.
_FEWEST_FILES = 8
_BYTES_A_TOKEN = 24
_LEAST_BYTES = 400_000


@dataclass
class RankedPassage:
    file: IndexedFile
    passage: Passage
    score: float
    reason: str


@dataclass
class _Signs:
    of: RankedFile
    passage: Passage
    content: PassageContent
    matched: dict[str, float]
    text: float
    own_name: float
    named: float
    place: FileReference | None


def rank_passages(
    ranking: FileRanking, question: Question, outlines: Outlines, budget: int
) -> list[RankedPassage]:
    """All the passages of the files that are worth opening, the best first."""
    signs = [
        _signs(ranked, passage, content, ranking, question)
        for ranked in _worth_opening(ranking.files, budget)
        for passage, content in zip(
            outlines.of(ranked.file).passages, outlines.contents(ranked.file), strict=True
        )
    ]
    best_text = max((each.text * each.of.weight for each in signs), default=0) or 1
    best_name = max((each.own_name * each.of.weight for each in signs), default=0) or 1
    own = [
        each.text / best_text
        + _OWN_NAME * each.own_name / best_name
        + _NAMED * each.named
        + (_PLACE * each.place.weight if each.place else 0)
        for each in signs
    ]
    ranked = []
    for at, each in enumerate(signs):
        beside = [own[n] for n in (at - 1, at + 1) if 0 <= n < len(own) and signs[n].of is each.of]
        score = _FILE * each.of.score / ranking.files[0].score
        logic = _LOGIC * math.log1p(each.content.branches)
        score += each.of.weight * (own[at] + _NEIGHBOUR * max(beside, default=0) + logic)
        score -= _LENGTH * math.log1p(each.content.characters / _FRAME_CHARS)
        ranked.append(RankedPassage(each.of.file, each.passage, score, _reason(each, question)))
    ranked.sort(key=lambda each: -each.score)
    return ranked


def _worth_opening(files: list[RankedFile], budget: int) -> list[RankedFile]:
    room = max(_LEAST_BYTES, budget * _BYTES_A_TOKEN)
    for number, ranked in enumerate(files):
        if room <= 0 and number >= _FEWEST_FILES:
            return files[:number]
        room -= ranked.file.digest.size
    return files


def _signs(
    ranked: RankedFile,
    passage: Passage,
    content: PassageContent,
    ranking: FileRanking,
    question: Question,
) -> _Signs:
    terms = content.terms
    weights, damp = ranking.terms, damping(sum(terms.values()) / _USUAL_TERMS)
    matched = {t: weights[t] * terms[t] / (terms[t] + damp) for t in terms.keys() & weights.keys()}
    own_name = named = 0.0
    if passage.owner is not None:
        *outer, name = passage.owner.names
        words = terms_of_name(name)
        own_name = sum(weights.get(term, 0) for term in words) / math.sqrt(len(words) or 1)
        named = ranking.names.get(plain_name(name), 0)
        if outer and (plain_name(outer[-1]), plain_name(name)) in question.members:
            named = 1
        elif outer:
            named += ranking.names.get(plain_name(outer[-1]), 0) / 2
    places = [place for place in ranked.places if _is_at(place, passage)]
    place = max(places, key=lambda each: each.weight, default=None)
    text = math.fsum(matched.values())
    return _Signs(ranked, passage, content, matched, text, own_name, named, place)


def _is_at(place: FileReference, passage: Passage) -> bool:
    """The line may be that of another version, so a function's name counts before it."""
    if place.function is not None and passage.owner is not None:
        return passage.owner.names[-1] == place.function
    return place.line is not None and passage.start <= place.line <= passage.end


def _reason(signs: _Signs, question: Question) -> str:
    owner = signs.passage.owner
    if signs.place is not None:
        return "the question points here"
    if owner is not None and question.names.get(plain_name(owner.names[-1]), 0) >= _SURELY_NAMED:
        return "named in the question"
    best = sorted(signs.matched, key=lambda term: (-signs.matched[term], term))
    words = list(dict.fromkeys(question.words.get(term, term) for term in best))
    if words:
        return "matches " + ", ".join(words[:_MOST_WORDS_TOLD])
    return "in a file that matches"
