import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from majordomus import InvalidInput, NotFound

from .conversations import call, log, say, step, task
from .formats import FORMATS, Answer, results

each_format = pytest.mark.parametrize("format", FORMATS)
NAMED = {"name_markers": True, "x_projection_metadata": "structured"}
MARKER = re.compile(r"\.\.\. \[[^\]\n]*; recall (trunc-[\w.-]+)\] \.\.\.")


def recall(registry, messages, record, **fields):
    return call(registry, "recall", messages=messages, record=record, **fields)


@each_format
@settings(max_examples=20)
@given(
    line=st.sampled_from(
        ["fine\n", "ok ", "ERROR {n}x\r\n", "def f{n}():\n    a = 1\n    b = 2\n"]
    ),
    budget=st.integers(200, 1500),
    capability=st.sampled_from(["fit", "project"]),
)
def test_putting_back_what_the_markers_name_gives_the_original(
    registry, format, line, budget, capability
):
    text = "".join(line.format(n="abcdefg"[n % 7] * (n % 11)) for n in range(2000))
    messages = FORMATS[format][0]("Go.", [Answer(calls=(({}, "ok"), ({}, text)))])
    fields = {"max_tokens": budget} if capability == "fit" else {}
    result = call(registry, capability, messages=messages, format=format, **fields, **NAMED)
    cut = results(result["messages"])["c0_1"]
    records = result["_meta"]["projection"]["truncations"]
    assert MARKER.findall(cut) == [record["id"] for record in records]
    for record in records:
        back = recall(registry, messages, record["id"], format=format, max_chars=10**6)["text"]
        if place := record["omitted"]["position"].get("start_char"):
            gap = text[place : record["omitted"]["position"]["end_char"]]
            assert gap in back
            cut = cut.replace(record["marker"], gap)
        else:
            cut = cut.replace(record["marker"] + "\n", back)
    assert cut == text


def test_a_search_gives_numbered_lines_with_their_neighbours(registry):
    found = recall(registry, step(log(900)), "trunc-msg1.0-L11-800", search="REQUEST 417 ")
    assert found["text"].splitlines()[2] == "418: job handled request 417 in good time"
    assert (found["start_line"], found["end_line"], found["matches"]) == (416, 420, 1)
    nothing = recall(registry, step(log(900)), "trunc-msg1.0-L11-800", search="request 850")
    assert (nothing["text"], nothing["matches"], nothing["start_line"]) == ("", 0, None)


def test_a_long_gap_comes_in_pages(registry):
    pages, line = [], 11
    while line:
        page = recall(registry, step(log(900)), "trunc-msg1.0-L11-800", start_line=line)
        pages.append(page["text"])
        line = page["next_line"]
    assert len(pages) == 4 and "".join(pages).splitlines() == log(900).splitlines()[10:800]


@pytest.mark.parametrize(
    "value",
    [
        [{"id": n, "seat": f"{n}F"} for n in range(900)],
        {f"seat {n}": f"{n}F" for n in range(900)},
        {"log": " ".join(f"{n}F" for n in range(2000))},
    ],
)
def test_json_names_its_record_and_is_searched_by_its_values(registry, value):
    messages = task(0) + step(json.dumps(value))
    result = call(registry, "fit", messages=messages, max_tokens=600, **NAMED)
    cut = result["messages"][-1]["content"]
    name = result["_meta"]["projection"]["truncations"][0]["id"]
    assert f"recall {name}" in json.dumps(json.loads(cut)) and "777F" not in cut
    found = recall(registry, messages, name, search="777F", context_lines=0)
    assert "777F" in found["text"] and len(found["text"]) < 2000


def test_a_note_names_the_steps_that_went(registry):
    messages = task(60)
    note = call(registry, "fit", messages=messages, max_tokens=2000, **NAMED)["messages"][2]
    found = recall(registry, messages, note["content"], search="job7 handled request 3")
    assert found["matches"] == 1


def test_a_plain_id_gives_its_message(registry):
    found = recall(registry, step(log(99)), "trunc-msg1-tool-output-1", start_line=5, end_line=5)
    assert found["text"] == "job handled request 4 in good time\n"


def test_what_was_just_recalled_is_not_cut_again(registry):
    asked = json.dumps({"record": "trunc-msg3.0-L9-99"})
    messages = task(9, lines=100) + step(log(130, "back"), arguments=asked)
    messages[-2]["content"] = log(100, "thought")
    assert call(registry, "fit", messages=messages, max_tokens=1500)["messages"][-1] == messages[-1]
    assert call(registry, "project", messages=messages)["messages"][-1] == messages[-1]
    later = [*messages, say("assistant", "Found it.")]
    assert call(registry, "project", messages=later)["messages"][-2] != messages[-1]


@pytest.mark.parametrize(
    ("record", "fields", "error"),
    [
        ("the log", {}, InvalidInput),
        ("trunc-msg1.0", {"start_line": 100}, InvalidInput),
        ("trunc-msg2", {}, NotFound),
        ("trunc-msg1.1", {}, NotFound),
        ("trunc-msg1.0-L90-120", {}, NotFound),
        ("trunc-msg1.0-C5-99999", {}, NotFound),
    ],
)
def test_what_the_history_does_not_hold_is_an_error(registry, record, fields, error):
    with pytest.raises(error) as caught:
        recall(registry, step(log(99)), record, **fields)
    assert caught.value.remedy
