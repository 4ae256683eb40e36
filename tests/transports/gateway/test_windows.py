"""Learning a model's window. Each test names a model of its own, since the gateway remembers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from majordomus.transports.gateway.overflows import read_overflow

from .provider import DONE, chunk, completion, event, named
from .test_apis import CREATED, HISTORIES, HUGE, LONG
from .test_gateway import HELLO, OPT_IN, conversation

MOST = "This model's maximum context length is 4096 tokens"
LLAMA_CPP = {"type": "exceed_context_size_error", "n_prompt_tokens": 5000, "n_ctx": 4096}


@pytest.fixture(scope="module")
def http(gateway):
    with httpx.Client(base_url=f"{gateway.url}/v1", timeout=30) as client:
        yield client


@pytest.fixture
def model(request):
    return request.node.name


@pytest.fixture
def post(http, model):
    def post(history=LONG, path="/chat/completions", headers=(), **body):
        body = {"model": model, HISTORIES[path]: history, **body}
        return http.post(path, json=body, headers=headers)

    return post


def upstream(pages=None, converse=lambda request: request.answer(completion({}))):
    def script(request):
        path = request.path.partition("?")[0]
        if path.removeprefix("/v1") in HISTORIES:
            return converse(request)
        return request.answer((pages or {}).get(path, {}), 200 if path in (pages or {}) else 404)

    return script


def sent(provider):
    return [seen for seen in provider.requests if seen.path.removeprefix("/v1") in HISTORIES]


def too_long(error, most_bytes=6000):
    def converse(request):
        if len(request.body) > most_bytes:
            return request.answer({"error": error}, 400)
        return request.answer(completion({}))

    return upstream(converse=converse)


def window_of(answer):
    return int(answer.headers["x-context-window"]), answer.headers["x-context-window-source"]


def listing(id, **entry):
    return {"/v1/models": {"data": [{"id": "other", "max_model_len": 9}, {"id": id, **entry}]}}


PUBLISHERS = {
    "vllm": lambda id: listing(id, max_model_len=1000),
    "openrouter": lambda id: listing(id, context_length=1000),
    "anthropic": lambda id: listing(id, max_input_tokens=1000),
    "llama.cpp": lambda id: listing(id, meta={"n_ctx": 1000, "n_ctx_train": 8192}),
    "older llama.cpp": lambda id: (
        listing(id, meta={"n_ctx_train": 8192})
        | {"/props": {"default_generation_settings": {"n_ctx": 1000}}}
    ),
    "ollama, loaded": lambda id: {
        "/api/ps": {"models": [{"name": f"{id}:latest", "context_length": 1000}]}
    },
    "ollama, by its model file": lambda id: {
        "/api/show": {"parameters": 'stop  "<end>"\nnum_ctx     1000'}
    },
}


@pytest.mark.parametrize("server", PUBLISHERS)
def test_a_published_window_is_asked_for_once(provider, post, model, server):
    provider.script = upstream(PUBLISHERS[server](model))
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: post(headers={"authorization": "Bearer own"}), range(3)))
    assert {window_of(each) for each in [*answers, post()]} == {(1000, "upstream")}
    assert all(int(each.headers["x-tokens-after"]) <= 820 for each in answers)
    questions = [seen for seen in provider.requests if seen not in sent(provider)]
    assert len(questions) == len({seen.path for seen in questions})
    assert {seen.headers["authorization"] for seen in questions} == {"Bearer own"}


def test_a_published_window_beats_the_catalogues_and_a_variant_has_its_bases(provider, post):
    provider.script = upstream(listing("openai/gpt-4", context_length=1000))
    assert window_of(post(model="openai/gpt-4:nitro")) == (1000, "upstream")


def test_a_configured_model_is_not_asked_about(provider, post):
    assert window_of(post(model="small")) == (2048, "configured")
    assert len(provider.requests) == 1


def test_ollama_is_asked_again_once_it_has_loaded_the_model(provider, post, model):
    facts = {"general.architecture": "llama", "llama.context_length": 131072}
    provider.script = upstream({"/api/show": {"model_info": facts}})
    assert window_of(post()) == (131072, "upstream")
    provider.script = upstream(PUBLISHERS["ollama, loaded"](model))
    assert window_of(post()) == (1000, "upstream")


@pytest.mark.parametrize("page", [b"<html>", b"[]", b'{"data": [1, {"id": []}], "models": 3}'])
def test_an_upstream_that_publishes_nonsense_still_gets_the_request(provider, post, page):
    paths = ["/v1/models", "/props", "/api/ps", "/api/show"]
    provider.script = upstream(dict.fromkeys(paths, page))
    assert [window_of(post()) for _ in range(2)] == [(128000, "fallback")] * 2
    assert len(provider.requests) == len(paths) + 2


def test_a_cut_on_the_fallback_window_is_logged_and_said(gateway, provider, post, model):
    provider.script = upstream()
    assert "warning" not in post(headers=OPT_IN).json()["_meta"]
    assert model not in gateway.log()
    answer = post([HUGE[0], {"role": "assistant", "content": "Yes."}] * 40 + HELLO, headers=OPT_IN)
    said = "cut to the fallback of 128,000 tokens"
    assert window_of(answer) == (128000, "fallback") and said in answer.json()["_meta"]["warning"]
    assert any(model in line and said in line for line in gateway.log().splitlines())


def test_nothing_is_refused_on_the_fallback_window(provider, post):
    provider.script = upstream()
    answer = post([{"role": "user", "content": "word " * 130_000}])
    assert (answer.status_code, sent(provider)[0].body) == (200, answer.request.content)


@pytest.mark.parametrize("path", HISTORIES)
def test_after_an_overflow_it_fits_again_retries_once_and_remembers(provider, post, path):
    provider.script = too_long({"message": "prompt is too long: 9000 tokens > 1000 maximum"})
    first, second = post(path=path), post(path=path)
    assert (first.status_code, first.headers["x-gateway-retries"]) == (200, "1")
    assert second.status_code == 200 and "x-gateway-retries" not in second.headers
    refused, retried, later = (seen.json[HISTORIES[path]] for seen in sent(provider))
    assert refused == LONG != retried == later
    # It counts more than we do, so its 1,000 tokens are fewer of ours.
    ours = int(first.headers["x-tokens-before"])
    assert window_of(first) == (int(1000 / (9000 / ours * 1.05)), "upstream")


def test_an_output_limit_that_shares_the_window_is_left_room(provider, post):
    said = (
        f"{MOST}. However, you requested 5000 tokens (2000 in the messages, 3000 in the completion)"
    )
    provider.script = too_long({"message": said})
    assert window_of(post(max_tokens=3000)) == (1096, "upstream")
    assert window_of(post(max_tokens=3500)) == (596, "upstream")


def test_a_configured_window_that_is_too_large_is_lowered_and_never_raised(provider, post):
    said = (
        f"{MOST}. However, you requested 5000 tokens (1500 in the messages, 3500 in the completion)"
    )
    provider.script = too_long({"message": said}, most_bytes=2500)
    assert window_of(post(model="corrected", max_tokens=3500))[0] <= 596
    assert window_of(post(HELLO, model="corrected"))[0] == 2048


def test_an_overflow_without_numbers_is_retried_with_less(provider, post):
    provider.script = too_long({"code": "context_length_exceeded", "message": "Too long."}, 13000)
    answer = post()
    assert (answer.status_code, len(sent(provider))) == (200, 2)
    assert window_of(post(HELLO)) == (128000, "fallback")


@pytest.mark.parametrize(("history", "attempts"), [(LONG, 2), (HUGE, 1), (HELLO, 1)], ids=range(3))
def test_an_overflow_that_lasts_is_relayed_and_teaches_nothing(provider, post, history, attempts):
    error = {"message": "prompt is too long: 3000 tokens > 1000 maximum"}
    provider.script = too_long(error, most_bytes=0)
    answer = post(history)
    assert (answer.status_code, answer.json()) == (400, {"error": error})
    assert len(sent(provider)) == attempts
    assert window_of(post(HELLO)) == (128000, "fallback")


OVERFLOW = {"code": "context_length_exceeded", "message": MOST.replace("4096", "1000")}
FAILED = named("response.failed", response={"error": OVERFLOW})
STREAMS = {
    "/chat/completions": (b": busy\n\n", event({"error": OVERFLOW}), chunk({}, "stop") + DONE),
    "/messages": (named("ping"), named("error", error=OVERFLOW), named("message_stop")),
    "/responses": (CREATED, named("error", **OVERFLOW) + FAILED, named("response.completed")),
}


@pytest.mark.parametrize("path", STREAMS)
def test_an_overflow_at_the_start_of_a_stream_is_retried_unseen(provider, post, path):
    opening, failed, answered = STREAMS[path]
    provider.script = upstream(
        converse=lambda r: r.open_stream(opening, failed if len(r.body) > 6000 else answered, b"")
    )
    assert post(HUGE, path, stream=True).content == opening + failed
    assert post(LONG, path, stream=True).content == opening + answered


def test_an_overflow_after_the_first_words_is_not_retried(provider, post):
    stream = chunk({"content": "One"}) + event({"error": OVERFLOW})
    provider.script = upstream(converse=lambda request: request.open_stream(stream, b""))
    assert (post(stream=True).content, len(sent(provider))) == (stream, 1)


def test_a_streams_opening_is_not_held_for_good(provider, http):
    heard = threading.Event()

    def script(request):
        request.open_stream(CREATED)
        heard.wait(30)
        request.write(FAILED, b"")

    provider.script = script
    body = {"model": "small", "input": conversation(60), "stream": True}
    with http.stream("POST", "/responses", json=body) as answer:
        parts = answer.iter_bytes()
        assert next(parts) == CREATED
        heard.set()
        assert (b"".join(parts), len(provider.requests)) == (FAILED, 1)


@pytest.mark.parametrize(
    ("message", "prompt", "counts_output"),
    [
        (f"{MOST}. However, your messages resulted in 5000 tokens.", 5000, False),
        (f"{MOST}. However, your request has 5,000 input tokens.", 5000, False),
        (f"{MOST}. However, you requested about 5000 tokens (5000 of text input).", 5000, False),
        (f"{MOST}. However, you requested about 5900 tokens (900 in the output).", 5000, True),
        (
            f"'max_tokens' is too large: 9. {MOST} and your request has 5000 input tokens",
            5000,
            True,
        ),
        (
            f"{MOST}. However, you requested 96 output tokens and your prompt contains at least "
            "4001 input tokens",
            None,
            True,
        ),
        ("input length and `max_tokens` exceed context limit: 5000 + 9 > 4096", 5000, True),
        ("request (5000 tokens) exceeds the available context size (4096 tokens)", 5000, False),
        (
            "The input token count (5000) exceeds the maximum number of tokens allowed (4096)",
            5000,
            False,
        ),
        (
            "The input (5000 tokens) is longer than the model's context length (4096 tokens)",
            5000,
            False,
        ),
    ],
)
def test_each_servers_words_are_understood(message, prompt, counts_output):
    error = {"error": {"message": message}}
    wrapped = {"error": {"message": "Provider error", "metadata": {"raw": json.dumps(error)}}}
    for answer in (error, [error], wrapped, {"message": message}, {"error": message}, message):
        assert read_overflow(answer) == (4096, prompt, counts_output)


def test_llama_cpps_numbers_are_read_and_other_errors_are_no_overflow():
    assert read_overflow({"error": LLAMA_CPP}) == (4096, 5000, False)
    for message in ("Limit 30000, requested 50000 tokens per min", "max_tokens is too large: 9000"):
        assert read_overflow({"error": {"message": message}}) is None


KEYS = st.sampled_from(["error", "message", "metadata", "raw", "code", "type", "n_ctx"])
LEAVES = st.none() | st.integers() | st.text() | st.just(MOST)


@given(st.recursive(LEAVES, lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=8))
def test_an_error_of_any_shape_gives_a_positive_limit_or_none(answer):
    overflow = read_overflow(answer)
    assert overflow is None or overflow.limit > 0
