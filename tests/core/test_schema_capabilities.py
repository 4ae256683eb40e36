"""Capabilities that are declared by two JSON Schemas."""

import json

import pytest

from majordomus import File, InvalidInput, Module, Registry, RegistryError, Unavailable
from majordomus.extend import Definitions, Kind

NODE = {
    "type": "object",
    "properties": {
        "size": {"type": ["integer", "null"], "minimum": 1},
        "color": {"allOf": [{"$ref": "#/$defs/Color"}], "description": "Its paint."},
        "next": {"anyOf": [{"$ref": "#"}, {"type": "null"}]},
        "never": False,
    },
    "required": ["size"],
    "additionalProperties": False,
    "$defs": {"Color": {"enum": ["red", "blue"]}},
}
FILE = {"title": "File", "properties": {"name": {}, "media_type": {}, "data": {}}}


def registry_of(handler=lambda request, call: request, input=NODE, output=NODE):
    module = Module("trees")
    module.declare("query", handler, name="echo", input=input, output=output, http=True, cli=True)
    return Registry([module])


def test_a_valid_input_reaches_the_handler_as_json():
    value = {"size": 1, "color": "red", "next": {"size": None}}
    assert registry_of().call("trees.echo", value) == value


@pytest.mark.parametrize(
    ("value", "field", "detail"),
    [
        ({}, "size", "size: this field is required"),
        ({"size": 1, "colour": "red"}, "colour", "did you mean 'color'?"),
        ({"size": 1, "next": {"size": 0}}, "next.size", "less than the minimum of 1"),
        ({"size": "hunter2"}, "size", "size: the value is not of types"),
    ],
)
def test_a_fault_names_its_field_and_never_its_value(value, field, detail):
    with pytest.raises(InvalidInput) as raised:
        registry_of().call("trees.echo", value)
    assert raised.value.field == field
    assert detail in raised.value.detail
    assert "hunter2" not in json.dumps(raised.value.data)


def test_flags_follow_the_schema_and_the_schema_is_published_as_given():
    codec = registry_of().capabilities["trees.echo"].input
    assert codec.shape.fields["size"].from_texts(["3"]) == 3
    assert codec.shape.fields["color"].scalar.choices == ("red", "blue")
    assert codec.schema() == NODE
    assert "$ref" in json.dumps(Definitions().document(codec.shape, is_input=True))


def test_the_fields_of_all_of_are_merged():
    parts = [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"type": "number"}}}]
    shape = registry_of(input={"allOf": parts, "required": ["b"]}).capabilities["trees.echo"].input
    fields = {name: (each.shape.kind, each.required) for name, each in shape.shape.fields.items()}
    assert fields == {"a": (Kind.TEXT, False), "b": (Kind.FLOAT, True)}


def test_a_result_that_breaks_its_schema_is_unavailable():
    with pytest.raises(Unavailable, match="breaks its schema at size"):
        registry_of(lambda request, call: {"size": "big"}).call("trees.echo", {"size": 1})


def test_a_reference_to_another_document_is_never_read(tmp_path):
    (other := tmp_path / "other.json").write_text("{}")
    with pytest.raises(RegistryError, match="its input schema is not valid"):
        registry_of(input={"properties": {"a": {"$ref": other.as_uri()}}})


def test_a_handler_that_yields_is_a_stream():
    def count(request, call):
        yield from range(request["size"])

    registry = registry_of(count, output={"type": "array", "items": {"type": "integer"}})
    assert list(registry.stream("trees.echo", {"size": 3})) == [0, 1, 2]
    assert registry.call("trees.echo", {"size": 2}) == [0, 1]


def test_a_file_goes_in_as_its_json_and_comes_out_as_a_file():
    registry = registry_of(lambda request, call: request["f"], {"properties": {"f": FILE}}, FILE)
    file = File("a.txt", "text/plain", b"abc")
    assert registry.call("trees.echo", {"f": file}) == file
