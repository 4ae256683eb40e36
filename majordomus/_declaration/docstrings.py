"""The descriptions of parameters in a docstring, in Google's, NumPy's or Sphinx's style."""

import re

_SECTION = r"(?m)^\s*(Args:|Arguments:|Param(eter)?s:|Parameters\n\s*---|[:@]param )"


def has_parameters(docstring: str) -> bool:
    return re.search(_SECTION, docstring) is not None


def split_parameters(docstring: str) -> tuple[str, dict[str, str]]:
    """The docstring without its parameters, and the description of each."""
    if not has_parameters(docstring):
        return docstring, {}
    import docstring_parser

    try:
        parsed = docstring_parser.parse(f"\n{docstring}")
    except docstring_parser.ParseError:
        return docstring, {}
    described = {
        each.arg_name: " ".join((each.description or "").split()) for each in parsed.params
    }
    parsed.meta = [each for each in parsed.meta if each not in parsed.params]
    return docstring_parser.compose(parsed).strip(), described
