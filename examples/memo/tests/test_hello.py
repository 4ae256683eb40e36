import pytest
from majordomus import InvalidInput, Registry
from majordomus.testing import assert_parity

from memo import REGISTRY
from memo.hello import Greeting, GreetInput, greet


@pytest.fixture
def registry():
    with Registry.load(REGISTRY) as loaded:
        yield loaded


def test_a_greeting_repeats(registry):
    greeting = registry.call(greet, GreetInput(name="Ada", times=2))
    assert greeting == Greeting(text="Hello, Ada! Hello, Ada!")


def test_an_input_out_of_range_is_refused(registry):
    with pytest.raises(InvalidInput, match="times"):
        registry.call("hello.greet", {"name": "Ada", "times": 0})


def test_every_transport_gives_the_same_answers(registry):
    assert_parity(registry, "hello.*", inputs=10)
