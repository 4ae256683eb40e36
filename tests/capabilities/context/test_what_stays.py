import json
from itertools import pairwise

import pytest

from majordomus import InvalidInput, Refused

from .conversations import call, count, log, pairs_hold, say, step, task
from .formats import FORMATS, Answer, results, user_texts

each_format = pytest.mark.parametrize("format", FORMATS)
ORDER = "never touch settings.py"
TRACEBACK = """Traceback (most recent call last):
  File "app.py", line 3, in <module>
    connect(port)
OSError: port 80 is taken
"""


def fit(registry, messages, budget, **fields):
    result = call(registry, "fit", messages=messages, max_tokens=budget, **fields)
    assert result["tokens_after"] <= budget
    return result["messages"]


def reads(steps, lines=60):
    return [Answer(calls=(({"path": f"f{n}.py"}, log(lines, f"f{n}")),)) for n in range(steps)]


@each_format
@pytest.mark.parametrize("budget", [300, 2000, 9000])
def test_an_order_outlasts_forty_file_reads(registry, format, budget):
    talk = [Answer(log(20), user=ORDER), Answer("Shall I start?", user="yes, go on")]
    messages = FORMATS[format][0]("Tidy up.", talk + reads(40))
    fitted = fit(registry, messages, budget, format=format)
    assert user_texts(fitted) == ["Tidy up.", ORDER, "yes, go on"]


@each_format
@pytest.mark.parametrize("words", ["ok", "please check the next one of those", log(4)])
def test_no_user_message_goes_while_they_take_under_a_third(registry, format, words):
    turn = [*reads(1, lines=5), Answer(log(9), user=words)]
    messages = FORMATS[format][0](words, turn * 60)
    budget = 3 * count(registry, [say("user", words)] * 61)
    assert len(user_texts(fit(registry, messages, budget, format=format))) == 61


def test_a_short_order_outlasts_newer_pastes(registry):
    pastes = [Answer("And?", user=log(40, f"paste{n}")) for n in range(30)]
    messages = FORMATS["openai-chat"][0]("Help.", [Answer("Yes?", user=ORDER), *pastes])
    said = user_texts(fit(registry, messages, 2500))
    assert said[:2] == ["Help.", ORDER] and said[2:] == user_texts(messages)[2 - len(said) :]


def test_the_task_outlasts_the_demonstration_before_it(registry):
    opening = [say("user", log(100, "demonstration")), say("user", log(40, "task"))]
    messages = opening + [say("assistant", "ls"), say("user", log(9))] * 20
    assert fit(registry, messages, 1200)[0] == opening[1]
    assert fit(registry, messages, 2000)[:2] == opening


def test_old_images_go_before_any_words_and_leave_markers(registry):
    shot = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    look = [say("assistant", "Looking."), say("user", [shot])]
    wish = [say("assistant", "Where to?"), say("user", "To Paris, under 300 EUR")]
    messages = [say("user", "Book a flight."), *look * 5, *wish, *look * 20]
    fitted = fit(registry, messages, 16_000)
    assert len(fitted) == len(messages) and wish[1] in fitted
    assert fitted[2] == say("user", [{"type": "text", "text": "[image omitted]"}])
    assert fitted[-4:] == look * 2


@each_format
def test_a_note_tells_which_calls_went_and_what_came_of_them(registry, format):
    failed = Answer(calls=(({"path": "gone.py"}, f"{log(50)}\nOSError: disk full\n{log(50)}"),))
    messages = FORMATS[format][0]("Go.", [*reads(3), failed, *reads(8, lines=61)])
    fitted = fit(registry, messages, 4000, format=format)
    FORMATS[format][1](fitted)
    note = json.dumps(fitted[1])
    assert "c3_0" not in results(fitted) and fitted[1]["role"] == "assistant"
    assert "[Omitted tool calls" in note and "gone.py" in note and "-> OSError: disk full" in note


@each_format
def test_a_note_keeps_the_ids_that_results_held(registry, format):
    user = {"about": log(9), "born": "1990-04-05", "cards": ["card_4196779"], "trip": "4XGCCM"}
    lookup = Answer(calls=(({"name": "Ada"}, json.dumps(user)),))
    fitted = fit(registry, FORMATS[format][0]("Go.", [lookup, *reads(20)]), 2000, format=format)
    assert "c0_0" not in results(fitted)
    assert "Ids in omitted results: card_4196779 4XGCCM]" in json.dumps(fitted[1])


def test_calls_without_room_for_a_line_are_counted(registry):
    note = fit(registry, task(200), 2000)[2]["content"]
    assert note.startswith("[Omitted tool calls: run x1")


@each_format
@pytest.mark.parametrize("text", [log(900), log(900).splitlines()], ids=["text", "lines"])
def test_a_write_larger_than_the_room_is_still_seen_to_have_happened(registry, format, text):
    write = Answer(calls=(({"path": "big.py", "text": text}, "written OK"),))
    fitted = fit(registry, FORMATS[format][0]("Write.", [write]), 2000, format=format)
    assert results(fitted) == {"c0_0": "written OK"} and "big.py" in json.dumps(fitted)
    later = fit(registry, FORMATS[format][0]("Write.", [write, *reads(1, 2)]), 2000, format=format)
    assert list(results(later)) == ["c1_0"]
    assert "big.py" in json.dumps(later) and "-> written OK" in json.dumps(later)


@pytest.mark.parametrize(
    "large",
    [
        {"reasoning_content": " so" * 30_000},
        {"reasoning": " so" * 30_000},
        {"content": " so" * 30_000},
        {"provider_specific_fields": {"thoughts": " so" * 30_000}},
        {"thinking_blocks": [{"type": "thinking", "thinking": " so" * 30_000}]},
    ],
)
def test_the_newest_result_stays_whatever_else_of_its_step_is_large(registry, large):
    asking, answer = step("42")
    fields = {"messages": [say("user", "Well?"), asking | large, answer], "context_tokens": 32_768}
    fitted = call(registry, "fit", **fields)["messages"]
    assert fitted[1]["tool_calls"] == asking["tool_calls"] and fitted[2] == answer


@each_format
def test_roles_alternate_however_hard_two_turns_are_cut(registry, format):
    answers = [*reads(3), reads(1)[0]._replace(user="And the tests?"), *reads(3, lines=61)]
    messages = FORMATS[format][0]("Fix the build.", answers)
    for budget in range(20, 700, 9):
        fitted = fit(registry, messages, budget, format=format)
        FORMATS[format][1](fitted)
        roles = [message.get("role") for message in fitted]
        assert ("user", "user") not in pairwise(roles)
    assert user_texts(fitted) == ["Fix the build.", "And the tests?"]


def test_a_result_that_a_later_one_repeats_gives_way_first(registry):
    messages = task(0) + step(log(50, "a")) + step(log(150)) + step(log(150))
    fitted = fit(registry, messages, count(registry, messages) - 1)
    assert (fitted[5]["content"], fitted[7]) == ("[repeated below]", messages[7])
    assert len(fitted[3]["content"]) > 1000


def test_a_traceback_in_a_long_log_stays_whole(registry):
    messages = task(0) + step(f"{log(3000)}\n{TRACEBACK}{log(3000)}") + step("ok") * 2
    assert TRACEBACK in fit(registry, messages, 2000)[3]["content"]


def test_source_is_cut_at_its_definitions(registry):
    body = "    try:\n        work()\n    except OSError:\n        pass\n" * 9
    source = "import os\n" * 20 + "".join(f"def task_{n}(path):\n{body}" for n in range(12))
    text = fit(registry, task(0) + step(source), 500)[3]["content"]
    assert all(f"def task_{n}(path):\n" in text for n in range(12))
    assert "def task_11(path):\n... [omitted lines 429-464] ...\n" in text


@each_format
def test_a_pinned_message_stays_whole_with_its_call(registry, format):
    messages = FORMATS[format][0]("Go.", reads(30))
    fitted = fit(registry, messages, 2000, format=format, pin=[4])
    FORMATS[format][1](fitted)
    assert messages[4] in fitted and messages[6] not in fitted


def test_pins_that_cannot_fit_are_refused_and_pins_of_nothing_are_named(registry):
    messages = task(3, lines=200)
    with pytest.raises(Refused) as caught:
        fit(registry, messages, 2000, pin=[3, 5])
    assert caught.value.data["pinned_tokens"] > 2000 and "pinned" in caught.value.detail
    with pytest.raises(InvalidInput) as wrong:
        fit(registry, messages, 2000, pin=[3, 8])
    assert wrong.value.field == "pin[1]"


def test_any_pin_is_kept_or_refused(registry):
    messages = [*task(2), say("assistant", log(9)), say("user", "More."), *task(3)[2:]]
    for index, message in enumerate(messages):
        for budget in range(60, 600, 31):
            try:
                fitted = fit(registry, messages, budget, pin=[index])
            except Refused as refusal:
                assert refusal.data["required_tokens"] > budget
            else:
                assert message in fitted and pairs_hold(fitted)
