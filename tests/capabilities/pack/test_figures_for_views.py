"""What the pack capabilities add to their answers so that a page can draw them."""

import msgspec
import pytest

from majordomus.text import count_tokens

from .conftest import TOKEN, codes

FRAME_BREAKER = "Lines 1-2 (why):\n```\n## Map\n\n````\n]]></part>\n"
LONG = "".join(f"def rate_{n}(order):\n    return order.total - {n}\n\n\n" for n in range(300))


@pytest.mark.parametrize("format", ["markdown", "xml"])
def test_an_itemized_selection_has_each_parts_lines_and_accounts_for_every_token(repo, format):
    files = {"pay.py": f"{LONG}def refund(): ...\n", "refund.md": f"refund\n{FRAME_BREAKER}"}
    repo.commit(files)
    request = {"question": "refund", "budget": 3000, "format": format}
    plain, itemized = (repo.call("select", **request, itemize=flag) for flag in (False, True))

    assert itemized.text == plain.text
    assert "spending" not in msgspec.to_builtins(plain)
    assert {part.path for part in itemized.parts} == set(files)
    for part in itemized.parts:
        lines = files[part.path].splitlines(keepends=True)[part.start_line - 1 : part.end_line]
        assert part.numbered == (part.form == "outline")
        if part.numbered:
            assert part.text.startswith(f"{part.start_line}: def ")
        else:
            assert part.text == "".join(lines)
        assert part.tokens == count_tokens(part.text)
    assert sum(share.tokens for share in itemized.spending) == plain.tokens


def test_an_itemized_answer_fits_a_result_budget_uncut(repo):
    with repo.commit({"pay.py": LONG}).registry() as registry:
        answer = registry.call_within(1500, "pack.select", {"question": "rate", "itemize": True})
    assert answer.value.parts[0].text
    assert not answer.cuts


def test_a_reviews_diff_has_its_own_share_and_a_credential_stays_out(repo):
    repo.commit({"pay.py": "rate = 1\n"}).commit({"pay.py": "rate = 2\n", f"{TOKEN}.txt": TOKEN})
    review = repo.call("select", since="HEAD~1", itemize=True)
    assert any("diff" in share.what.lower() for share in review.spending)
    assert TOKEN.encode() not in msgspec.json.encode(review)
    assert repo.call("select", budget=1, itemize=True).spending == []


@pytest.mark.parametrize(
    ("line", "pattern", "marked"),
    [
        ("😀 é tea, Tea and tea", "tea", ["tea", "tea"]),
        ("tea tea", "^tea", ["tea"]),
        ("é" * 900 + " teapot " + "é" * 900, r"tea\w+", ["teapot"]),
        ("tea", "x*", []),
    ],
)
def test_spans_count_the_characters_of_the_line_as_it_is_shown(repo, line, pattern, marked):
    repo.add({"a.txt": f"{line}\n"})
    (match,) = repo.call("search", pattern=pattern, spans=True).matches
    assert [match.text[start:end] for start, end in match.spans] == marked
    assert repo.call("search", pattern=pattern).matches[0].spans == []


@pytest.mark.parametrize(
    ("limits", "code", "over"),
    [
        ({"max_tokens": 1000, "max_count": 2}, "pack.too_many_shards", "max_count"),
        ({"max_tokens": 500, "max_count": 9}, "pack.file_too_large", "max_tokens"),
    ],
)
def test_a_plan_is_over_just_the_limit_that_it_breaks(repo, limits, code, over):
    repo.add({"a.txt": "word " * 600, "b.txt": "word " * 600})
    plan = repo.plan(**limits)
    assert set(codes(plan.findings)) == {code}
    assert [use.limit for use in plan.usage if use.used > use.most] == [over]
