"""A made-up credential, planted everywhere, comes out of no capability that the registry lists."""

import json
import logging
import tempfile
import traceback
from contextlib import chdir
from pathlib import Path
from random import Random

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from majordomus import CapabilityError, InternalError
from majordomus.extend import LOCAL_USER, Invocation, Kind, error_to_json

from .conftest import Repo, files_of
from .made_up import TEMPLATES, made_up

# These can be a file's or a branch's name, and as `repo` none is the URL of a host.
NAMES = [
    template
    for _, template in TEMPLATES
    if not set(made_up(template, Random(0))) & set('/:~"') and "<s" not in template
    if len(made_up(template, Random(0))) < 200
]
FRAMES = ["{}", "a-{}.txt", "é_{}", "w" * 30 + "-{}"]
MODES = [
    {},
    {"on_leak": "skip"},
    {"since": "base"},
    {"since": "base", "on_leak": "skip"},
    {"untracked": True, "on_leak": "skip", "order": "relevance", "context_lines": 2},
    {"staged": True, "question": "notes token", "format": "xml"},
    {"ref": "HEAD", "shard": 0},
]
FAULTY_PROFILES = [
    "default: @",
    "@: 1",
    "version: @",
    "profiles: [{id: a, extends: @}]",
    "profiles: [{id: a, binary: @}]",
    "profiles: [{id: a, allow: [{path: a, rule: @}]}]",
    "profiles: [{id: context, tokenizer: @}]",
    "profiles: [{id: @}, {id: @}]",
    "profiles: [@",
]
SOUND_PROFILES = """
default: @
profiles:
  - {id: @, extends: context, summary: @, note: @, exclude: [@], include: [@],
     allow: [{path: @, rule: other-home, reason: @}]}
  - {id: titled, extends: context, title: @, orientation: [@]}
"""


def plant(folder, word):
    repo = Repo(folder / word / "repo").init()
    repo.commit({"notes.md": "# Notes\n", "was.py": f"token = '{word}'\n", f"{word}.old": "a\nb\n"})
    repo.git("branch", "base")
    repo.git("mv", f"{word}.old", "renamed.txt")
    repo.add({"was.py": "token = None\n", "is.py": f"def token():\n    return '{word}'\n"})
    repo.add(
        {f"{word}.py": "def notes(): pass\n", f"in/{word}/a.png": "x", f"{word}.lock": b"\xff"}
    )
    cells = [{"cell_type": "code", "source": [f'token = "{word}"\n']}]
    repo.add({"token.ipynb": json.dumps({"nbformat": 4, "cells": cells})})
    repo.add({"wide.py": f"token = '{word}'\n".encode("utf-16")})
    repo.git("commit", "-q", "-m", f"Use the token {word}\n\nIt is {word}")
    repo.git("checkout", "-q", "-b", word)
    repo.write({"notes.md": f"# Notes on {word}\n", f"new {word}": "token\n"})
    repo.settings = {"pack.deny": [f"{word}.none"], "pack.cache_dir": str(folder / "cache")}
    return repo


def inputs_of(capability, word, modes):
    """Each mode that it has a field for, and then any `word` in each field that takes text."""
    fields = capability.input.shape.fields
    base = {name: "e" for name, field in fields.items() if field.required}
    modes = ({k: v for k, v in mode.items() if k in fields} for mode in modes)
    yield from {json.dumps(mode): base | mode for mode in modes}.values()
    for name, field in fields.items() if word else ():
        kind = field.shape.without_null().kind
        if kind in (Kind.TEXT, Kind.CHOICE, Kind.LIST):
            yield base | {name: [word] if kind is Kind.LIST else word}


def answers(repo, word, modes):
    """Each call, and all that its caller gets to see."""
    with repo.registry() as registry:
        capabilities = [
            each for each in registry.capabilities.values() if each.id.startswith("pack.")
        ]
        unanswered = {each.id for each in capabilities}
        for capability in capabilities:
            for input in inputs_of(capability, word, modes):
                events = []
                call = Invocation(capability.id, input, "direct", LOCAL_USER, events=events.append)
                try:
                    seen = registry.invoke(call).body.decode()
                    unanswered.discard(capability.id)
                except InternalError:
                    raise
                except CapabilityError as error:
                    seen = f"{error_to_json(error)} {traceback.format_exception(error)}"
                yield f"{capability.id} {input}", f"{seen} {events}"
    # Refusals alone would prove little.
    assert capabilities and not (word and unanswered)


@settings(max_examples=2, phases=[Phase.explicit, Phase.generate])
@given(template=st.sampled_from(NAMES), frame=st.sampled_from(FRAMES), seed=st.integers())
@example(template="sk-or-v1-<h64>", frame=FRAMES[-1], seed=0)  # which a message cuts short
def test_a_planted_credential_is_in_no_result_error_log_or_written_file(
    template, frame, seed, caplog, capfd
):
    caplog.set_level(logging.DEBUG)
    token = made_up(template, Random(seed))
    word = frame.format(token)
    start = template.index("<")
    stretches = [token[place : place + 14] for place in range(start, len(token) - 13)]

    def check(where, text):
        shown = [text.find(stretch) for stretch in stretches if stretch in text]
        assert not shown, f"{where} shows ...{text[max(shown[0] - 200, 0) : shown[0] + 50]}"

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repo = plant(folder, word)
        (folder / "written").mkdir()
        with chdir(folder / "written"):
            rounds = [("", word, MODES), (SOUND_PROFILES, None, [*MODES, {"profile": "titled"}])]
            for profiles, typed, modes in rounds + [(p, None, [{}]) for p in FAULTY_PROFILES]:
                repo.profiles(profiles.replace("@", json.dumps(word, ensure_ascii=False)))
                for where, seen in answers(repo, typed, modes):
                    check(where, seen)
                for written in (folder / "written", folder / "cache"):
                    for file, content in files_of(written).items():
                        check(file, content.decode(errors="replace"))
    check("the log", caplog.text + "".join(capfd.readouterr()))
