"""Each example in these pages prints the text that the page shows after it."""

import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[3] / "docs"
EXAMPLE = re.compile(r"```python\n(.*?)```\s*(?:```text\n(.*?)```)?", re.DOTALL)


@pytest.mark.parametrize("page", ["context.md", "budgets.md"])
def test_the_examples_print_what_the_page_shows(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = EXAMPLE.findall((DOCS / page).read_text(encoding="utf-8"))
    assert examples
    for code, printed in examples:
        exec(code, {"__name__": __name__})
        assert capsys.readouterr().out == printed
