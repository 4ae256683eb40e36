import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from majordomus.text import cutter_for, find_error

LOG = "".join(f"request {n} took its time\n" for n in range(3000))
TRACES = {
    "python": 'Traceback (most recent call last):\n  File "a.py", line 3\n    go()\nOSError: no\n',
    "prefixed": "".join(
        f"web_1 | {line}\n"
        for line in ("Traceback (most recent call last):", '  File "a.py"', "    go()", "Stop: no")
    ),
    "java": "Oops: no\n\tat a.B.c(B.java:1)\n\tat a.B.d(B.java:2)\nCaused by: X\n\t... 3 more\n",
    "node": "Oops: no\n    at go (/app/a.js:1:2)\n    at main (/app/a.js:9:1)\n",
    "go": "panic: no\n\ngoroutine 1 [running]:\nmain.go(0x1)\n\t/app/a.go:9 +0x1d\n",
}
SOURCES = {
    "python": ("def task_{n}(path):\n", "    work(path)\n", ""),
    "javascript": ("export const task_{n} = async (path) => {{\n", "  await work(path);\n", "}\n"),
    "go": ("func (s *Store) task_{n}(path string) error {{\n", "\twork(path)\n", "}\n"),
    "rust": ("pub fn task_{n}(path: &str) {{\n", "    work(path);\n", "}\n"),
    "java": ("    public List<String> task_{n}(int at) {{\n", "        work(at);\n", "    }\n"),
    "c": ("static int *task_{n}(char *path)\n", "{\n    work(path);\n", "}\n"),
}


@pytest.mark.parametrize("trace", TRACES.values(), ids=TRACES)
def test_a_stack_trace_stays_whole(trace):
    assert f"\n{trace}" in cutter_for(LOG + trace + LOG)(800)[0]


@pytest.mark.parametrize(("signature", "line", "end"), SOURCES.values(), ids=SOURCES)
def test_source_keeps_each_definition_and_whole_bodies(signature, line, end):
    functions = [signature.format(n=n) + line * 20 + end for n in range(9)]
    text, cuts = cutter_for("".join(functions))(1500)
    assert len(text) <= 1500 and text.startswith(functions[0])
    assert all(signature.format(n=n) in text for n in range(9))
    lines = "".join(functions).splitlines(keepends=True)
    for cut in cuts:
        first, last = cut.omitted.position.start_line, cut.omitted.position.end_line
        gap = "".join(lines[first - 1 : last])
        text = text.replace(f"... [omitted lines {first}-{last}] ...\n", gap)
    assert text == "".join(functions)


def test_a_gap_in_numbered_source_has_the_files_own_numbers():
    lines = (["def task(path):", *["    work(path)"] * 29] * 3)[:80]
    view = "[File: a.py]\r\n" + "".join(f"{n}:{line}\r\n" for n, line in enumerate(lines, 501))
    assert "531:def task(path):\r\n... [omitted lines 532-560] ...\n" in cutter_for(view)(400)[0]


def test_the_surest_error_is_found():
    assert find_error(f"one test failed\n{LOG}KeyError: 'id'\n{LOG}") == "KeyError: 'id'"
    assert find_error(LOG) is None


_ROWS = {
    "list": lambda rows: rows,
    "nested": lambda rows: {"ok": True, "data": [{"rows": rows, "next": None}]},
    "object": lambda rows: {f"row {n}": row for n, row in enumerate(rows)},
    "string": lambda rows: {"exit": 1, "out": "\n".join(row["text"] for row in rows)},
}


@pytest.mark.parametrize("wrap", _ROWS.values(), ids=_ROWS)
@settings(max_examples=15)
@given(
    word=st.sampled_from(["fine", "žluť 😀", 'a "b" \\u0041\\']),
    failing=st.integers(0, 1499),
    limit=st.integers(1000, 25_000),
    indent=st.sampled_from([None, 1]),
)
def test_large_json_stays_json_keeps_its_error_and_adds_up(wrap, word, failing, limit, indent):
    rows = [{"text": f"request {n} was {word}, thanks", "failures": 0} for n in range(1500)]
    rows[failing] = {"text": "ERROR: pool exhausted", "failures": 0}
    text, cuts = cutter_for(json.dumps(wrap(rows), indent=indent))(limit)
    assert limit * 0.4 < len(text) <= limit and "pool exhausted" in text
    assert word in json.dumps(json.loads(text), ensure_ascii=False) or '"' in word
    assert "\\u017e" not in text
    for record in msgspec.to_builtins(cuts):
        parts = [record["kept"], *(record["kept"].get(side, {}) for side in ("head", "tail"))]
        for unit, size in record["original_size"].items():
            assert sum(part.get(unit, 0) for part in parts) + record["omitted"][unit] == size


def test_large_json_keeps_its_spelling_and_tells_a_count_of_failures_from_none():
    rows = ['{"price": 1.10, "failures": 0}'] * 2000
    rows[900] = '{"price": 1e400, "failures": 3}'
    text, _ = cutter_for(f"[{','.join(rows)}]")(2000)
    assert text.startswith('[{"price":1.10,') and '{"price":1e400,"failures":3}' in text
    rows[900] = '{"price": 2.20, "failures": 3}'
    assert '"failures":3' in cutter_for(f"[{','.join(rows)}]")(2000)[0]
