"""Plain functions as capabilities."""

import datetime
from typing import Annotated, TypedDict

import fastapi
import msgspec
import pytest
from msgspec import Meta

from majordomus import CallContext, File, InvalidInput, Module, Positional, Registry, RegistryError
from majordomus.extend import Mark


class Item(msgspec.Struct):
    name: Annotated[str, Meta(min_length=1)]
    sizes: list[Annotated[int, Meta(ge=1)]] = []
    made: datetime.date | None = None


class Point(TypedDict):
    x: int


def declared(handler, **options):
    module = Module("m")
    capability = module.query(**options)(handler)
    registry = Registry([module])
    return capability, lambda input=None: registry.call(capability, input)


def test_each_parameter_is_a_field_with_its_default_its_constraint_and_its_mark():
    def add(
        a: Annotated[int, Positional], call: CallContext, *, b: Annotated[int, Meta(ge=0)] = 1
    ) -> int:
        return a + b + len(call.caller.name)

    capability, call = declared(add, cli=True)
    assert (call({"a": 1}), call({"a": 1, "b": 3})) == (7, 9)
    assert capability.input.schema() == {
        "title": "AddInput",
        "type": "object",
        "properties": {
            "a": {"type": "integer"},
            "b": {"type": "integer", "minimum": 0, "default": 1},
        },
        "required": ["a"],
        "additionalProperties": False,
    }
    assert Mark.POSITIONAL in capability.input_shape.fields["a"].shape.marks
    with pytest.raises(InvalidInput, match="b: expected int >= 0"):
        call({"a": 1, "b": -1})


def test_a_mutable_default_is_published_and_fresh_for_each_call():
    def grow(tags: list[str] = ["a"]) -> list[str]:  # noqa: B006
        tags.append("b")
        return tags

    capability, call = declared(grow)
    assert [call(), call()] == [["a", "b"]] * 2
    assert capability.input.schema()["properties"]["tags"]["default"] == ["a"]


@pytest.mark.parametrize(
    "docstring",
    [
        "Greet.\n\nPolitely.\n\nArgs:\n    name: Who to\n        greet.\n",
        "Greet.\n\nPolitely.\n\nParameters\n----------\nname : str\n    Who to greet.\n",
        "Greet.\n\nPolitely.\n\n:param name: Who to greet.\n",
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_a_docstrings_parameters_describe_the_fields(docstring):
    def greet(name: str) -> str: ...

    greet.__doc__ = docstring
    capability, _ = declared(greet)
    assert capability.input_shape.fields["name"].description == "Who to greet."
    assert capability.description == "Greet.\n\nPolitely."


def test_a_sole_model_is_the_whole_input_and_beside_others_it_is_the_body():
    def whole(point: Point) -> int:
        return point["x"]

    def update(id: int, item: Item) -> str:
        return f"{id} {item.name}"

    def upload(photo: File) -> int:
        return photo.size

    assert declared(whole)[1]({"x": 3}) == 3
    capability, call = declared(update)
    assert call({"id": 1, "item": Item("tea")}) == "1 tea"
    assert Mark.BODY in capability.input_shape.fields["item"].shape.marks
    assert declared(upload)[1]({"photo": {"name": "a", "media_type": "", "data": "YWJj"}}) == 3


def test_every_wrong_field_is_named_at_once():
    def add(item: Item, count: int) -> None: ...

    with pytest.raises(InvalidInput) as caught:
        declared(add)[1]({"item": {"name": "", "sizes": [1, 0, "x"], "made": "May", "colour": 1}})
    assert [each["field"] for each in caught.value.data["errors"]] == [
        *("item.name", "item.sizes[1]", "item.sizes[2]", "item.made", "item.colour", "count")
    ]


def test_the_list_of_wrong_fields_is_bounded():
    with pytest.raises(InvalidInput) as caught:
        declared(takes_item)[1]({"name": "x", "sizes": [0] * 100_000})
    assert len(caught.value.data["errors"]) == 50


@pytest.mark.parametrize(
    ("annotation", "remedy"),
    [
        (Annotated[Item, fastapi.Depends(print)], "Depends; use Use"),
        (Annotated[str, fastapi.Header()], "Header; use majordomus.Header"),
        (list[fastapi.UploadFile] | None, "UploadFile; use the type majordomus.File"),
        (fastapi.Request, "Request; use the type CallContext"),
    ],
)
def test_what_a_port_from_fastapi_has_left_is_a_fault_and_no_input(annotation, remedy):
    def handler(user: annotation) -> None: ...

    with pytest.raises(RegistryError, match=f"'user' has FastAPI's {remedy}"):
        declared(handler)


def takes_item(item: Item) -> None: ...
def loose(*names: str) -> None: ...
def untyped(name) -> None: ...


@pytest.mark.parametrize(("handler", "cause"), [(loose, "name each field"), (untyped, "no annot")])
def test_a_parameter_that_nothing_can_fill_is_a_fault(handler, cause):
    with pytest.raises(RegistryError, match=cause):
        declared(handler)
