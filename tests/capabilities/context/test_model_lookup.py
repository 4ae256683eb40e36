from majordomus import Registry
from majordomus.capabilities.context import context


def look_up(model=None, **settings):
    with Registry([context], name="test", settings={"context.models": settings}) as registry:
        return registry.call("context.models", {"model": model})


def names(found):
    return [each.model for each in found.models]


def test_with_nothing_configured_it_says_how_to_look_a_model_up():
    found = look_up()
    assert found.models == []
    assert "give `model` a name" in found.notice


def test_any_name_that_fit_knows_comes_first():
    first, *_ = look_up("OpenAI/gpt-4o:floor").models
    assert (first.model, first.context_tokens) == ("OpenAI/gpt-4o:floor", 128_000)
    assert names(look_up("gpt-4o")).count("gpt-4o") == 1


def test_words_find_configured_models_and_then_those_of_the_catalogue():
    found = look_up("MINI gpt-4o", **{"our-gpt-4o-mini": {"context_tokens": 900}})
    assert names(found)[:2] == ["our-gpt-4o-mini", "gpt-4o-mini"]
    assert found.models[0].context_tokens == 900


def test_a_list_that_is_cut_short_or_empty_says_so():
    assert look_up("a").notice.startswith("These are 20 of ")
    unknown = look_up("no-such-model")
    assert unknown.models == []
    assert "fallback window" in unknown.notice
