"""pydantic's models and constraints, as input, output or field."""

import datetime
import json
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace
from typing import Annotated, Literal, TypedDict

import jsonschema
import msgspec
import pydantic
import pytest
from annotated_types import Le
from pydantic import BaseModel, ConfigDict, Field, HttpUrl, SecretStr
from starlette.testclient import TestClient

from majordomus import (
    Cache,
    File,
    Header,
    InternalError,
    InvalidInput,
    LocalPath,
    Module,
    Registry,
    RegistryError,
    Whole,
)
from majordomus.extend import Mark

from .test_signatures import declared


class Cat(BaseModel):
    kind: Literal["cat"]
    toys: list[str] = []


class Dog(BaseModel):
    kind: Literal["dog"]
    toys: list[str] = Field(min_length=300)


class Owner(BaseModel):
    """Someone with a pet."""

    full_name: str = Field(alias="fullName", min_length=2, description="What they are called.")
    pet: Annotated[Cat | Dog, Field(discriminator="kind")] | None = None
    friends: list["Owner"] = []
    password: SecretStr | None = None

    @pydantic.field_validator("full_name")
    @classmethod
    def shout(cls, name):
        if name == "nobody":
            raise ValueError("Give a real name")
        return name + "!"


class Row(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    id: int = Field(ge=1, serialization_alias="ID")
    score: float = 0
    tags: set[str] = set()


def echo(owner: Owner) -> list[str]:
    return [owner.full_name, owner.password.get_secret_value() if owner.password else ""]


def wrong_fields(call, input):
    with pytest.raises(InvalidInput) as caught:
        call(input)
    return {each["field"]: each["detail"] for each in caught.value.data["errors"]}


def test_a_model_checks_its_own_input_once():
    _, call = declared(echo)
    assert call({"fullName": "Ada", "password": "s3", "unknown": 1}) == ["Ada!", "s3"]
    assert call(Owner(fullName="Ada", password="s3")) == ["Ada!", "s3"]
    assert wrong_fields(call, {"fullName": "nobody", "friends": [{}]}) == {
        "fullName": "fullName: give a real name",
        "friends[0].fullName": "friends[0].fullName: field required",
    }


def test_its_schema_has_its_aliases_descriptions_constraints_and_recursion():
    schema = declared(echo)[0].input.schema()
    assert schema["description"] == "Someone with a pet."
    assert schema["properties"]["fullName"] == {
        "type": "string",
        "minLength": 2,
        "description": "What they are called.",
    }
    valid = jsonschema.Draft202012Validator(schema).is_valid
    assert valid(
        {"fullName": "Ad", "x": 1, "friends": [{"fullName": "Bo", "pet": {"kind": "cat"}}]}
    )
    assert not valid({"fullName": "Ad", "friends": [{"fullName": "Bo", "pet": {"kind": "dog"}}]})


@pytest.mark.parametrize(("extra", "kept"), [("ignore", {}), ("allow", {"x": 1}), ("forbid", None)])
def test_its_own_setting_decides_about_unknown_keys(extra, kept):
    model = pydantic.create_model("Open", __config__=ConfigDict(extra=extra))

    def show(request: model) -> dict:
        return request.model_dump()

    capability, call = declared(show)
    assert capability.input_shape.is_open == (kept is not None)
    assert list(wrong_fields(call, {"x": 1})) == ["x"] if kept is None else call({"x": 1}) == kept


def test_a_strict_model_reads_json():
    class When(BaseModel, strict=True):
        day: datetime.date

    def year(when: When) -> int:
        return when.day.year

    assert declared(year)[1]({"day": "2026-01-02"}) == 2026


def test_a_strict_integer_may_be_written_with_a_fraction_of_zero_as_its_schema_allows():
    class Order(BaseModel, strict=True):
        counts: list[int | None]
        weight: float = 0

    def total(order: Order, times: pydantic.StrictInt = 1) -> str:
        return repr((order.counts, order.weight, times))

    call = declared(total)[1]
    assert call({"order": {"counts": [2.0, None], "weight": 3.0}, "times": 4.0}) == (
        "([2, None], 3.0, 4)"
    )
    wrong = wrong_fields(call, {"order": {"counts": [2.0, 2.5, "3", 1e300]}})
    assert list(wrong) == [f"order.counts[{n}]" for n in (1, 2, 3)]


def test_an_instance_that_breaks_its_model_is_refused():
    class Basket(BaseModel):
        rows: list[Row] = Field(max_length=2)
        note: str = Field("", min_length=1, alias="Note")
        owner: Owner | None = None
        words: Annotated[list[str], pydantic.BeforeValidator(str.split)] = []
        data: pydantic.Json[dict] | None = None
        raw: pydantic.Base64Bytes = b""

    def count(basket: Basket) -> int:
        return len(basket.rows)

    call = declared(count)[1]
    basket = Basket(
        rows=[Row(id=1)], owner=Owner(fullName="Al"), words="a b", data="{}", raw="YQ=="
    )
    assert call(basket) == 1
    assert list(wrong_fields(call, basket.model_copy(update={"rows": [Row(id=1)] * 3}))) == ["rows"]
    assert list(wrong_fields(call, Basket.model_construct(Note=5))) == ["rows", "Note"]
    basket.rows[0].id = 0
    assert wrong_fields(call, basket) == {
        "rows[0].id": "rows[0].id: input should be greater than or equal to 1"
    }


def test_parameters_take_its_fields_and_types():
    def search(
        url: HttpUrl,
        pet: Cat | Dog | None = None,
        size: Annotated[int, Le(9), msgspec.Meta(ge=1)] = 5,
        page: int = Field(1, ge=1, alias="p", description="From 1."),
        seen: list[int] = Field(default_factory=list),  # noqa: B008
    ) -> list:
        """Search.

        Args:
            size: How many.
        """
        return [url.host, pet and pet.kind, size, page, seen]

    capability, call = declared(search)
    assert call({"url": "https://example.com"}) == ["example.com", None, 5, 1, []]
    assert call({"url": "https://example.com", "pet": {"kind": "cat"}, "p": 2})[1:4] == [
        "cat",
        5,
        2,
    ]
    assert list(wrong_fields(call, {"url": "x", "size": 0, "p": 0})) == ["url", "size", "p"]
    properties = capability.input.schema()["properties"]
    assert properties["p"] == {
        "type": "integer",
        "minimum": 1,
        "default": 1,
        "description": "From 1.",
    }
    assert (properties["size"]["maximum"], properties["size"]["description"]) == (9, "How many.")


class InStruct(msgspec.Struct):
    id: Annotated[int, Field(ge=5)]
    cats: list[Cat] = []


@pydantic.dataclasses.dataclass
class InDataclass:
    id: Annotated[int, Field(ge=5)]


class InTypedDict(TypedDict):
    id: Annotated[int, Field(ge=5)]


@pytest.mark.parametrize("record", [InStruct, InDataclass, InTypedDict])
def test_its_constraint_is_enforced_in_any_record_in_and_out(record):
    def same(request: record) -> record:
        return request

    def lower() -> record:
        return {"id": 1} if record is InDataclass else record(id=1)

    capability, call = declared(same)
    assert call({"id": 5}) == record(id=5)
    assert list(wrong_fields(call, {"id": 1})) == ["id"]
    assert capability.input.schema()["properties"]["id"]["minimum"] == 5
    with pytest.raises(InternalError, match="breaks its type"):
        declared(lower)[1]()


def test_a_model_is_a_field_of_a_struct():
    def same(request: InStruct) -> InStruct:
        return request

    call = declared(same, cache=Cache(9, 60))[1]
    for _ in range(2):
        assert call({"id": 5, "cats": [{"kind": "cat"}]}) == InStruct(5, [Cat(kind="cat")])


def test_a_url_is_a_field_of_a_struct():
    link = msgspec.defstruct("Link", [("url", HttpUrl | None)])

    def same(request: link) -> link:
        return request

    call = declared(same, cache=Cache(9, 60))[1]
    for _ in range(2):
        assert call({"url": "https://example.com"}) == link(HttpUrl("https://example.com/"))
    assert list(wrong_fields(call, {"url": "x"})) == ["url"]


@pytest.mark.parametrize(
    ("annotation", "value"), [(pydantic.EmailStr, "ada@example.com"), (Cat | Dog, Cat(kind="cat"))]
)
def test_what_only_pydantic_reads_is_a_fault_in_a_struct_and_both_remedies_work(annotation, value):
    struct = msgspec.defstruct("Holder", [("field", annotation)])
    model = pydantic.create_model("Holder", field=(annotation, ...))

    def in_struct(request: struct) -> None: ...

    def in_model(request: model) -> annotation:
        return request.field

    def as_parameter(field: annotation, other: int = 0) -> annotation:
        return field

    with pytest.raises(RegistryError, match="make the class that holds it a pydantic model"):
        declared(in_struct)
    for handler in in_model, as_parameter:
        assert declared(handler)[1]({"field": value}) == value


def answering(output, result):
    def answer() -> output:
        return result

    module = Module("m")
    module.query(answer)
    return Registry([module])


def test_a_result_is_built_from_a_dict_or_from_an_object_where_the_model_allows_it():
    rows = [{"id": 1, "tags": {"b", "a", "c"}}, SimpleNamespace(id=2, secret="x")]
    registry = answering(list[Row], rows)
    assert registry.call("m.answer") == [Row(id=1, tags={"a", "b", "c"}), Row(id=2)]
    with registry.connect("direct") as client:
        sent = client.call("m.answer", {})
    assert sent == [
        {"ID": 1, "score": 0, "tags": ["a", "b", "c"]},
        {"ID": 2, "score": 0, "tags": []},
    ]
    jsonschema.validate(sent, registry.capabilities["m.answer"].output.schema())


@pytest.mark.parametrize(
    ("output", "result"),
    [
        (Cat, SimpleNamespace(kind="cat")),
        (Row, {"id": 0}),
        (Row, Row.model_construct(id="hunter2")),
        (Row, Row(id=1, score=float("nan"))),
    ],
)
def test_a_result_that_breaks_its_model_is_internal_and_is_not_quoted(output, result):
    with pytest.raises(InternalError, match="breaks its type") as caught:
        answering(output, result).call("m.answer")
    assert "hunter2" not in str(caught.value)


def test_a_budget_cuts_a_model_within_its_own_rules():
    class Kennel(BaseModel):
        pet: Annotated[Cat | Dog, Field(discriminator="kind")]
        note: Annotated[str, Whole] = "word " * 100

    toys = [f"toy {n}" for n in range(2000)]
    registry = answering(Kennel, {"pet": {"kind": "dog", "toys": toys}})
    cut = registry.call_within(1800, "m.answer").value
    assert 300 <= len(cut.pet.toys) < 500
    assert cut.note == "word " * 100


def test_our_marks_and_files_work_in_a_model():
    class Upload(BaseModel):
        photo: File
        tenant: Annotated[str, Header("x-tenant")] = Field("", alias="Tenant")

    def same(request: Upload) -> Upload:
        return request

    capability, call = declared(same)
    fields = capability.input_shape.fields
    assert (
        fields["Tenant"].shape.marks[Mark.HEADER],
        Mark.FILE in fields["photo"].shape.marks,
    ) == ("x-tenant", True)
    photo, sent = File("a.png", None, b"abc"), {"name": "a.png", "media_type": "", "data": "YWJj"}
    assert call({"photo": photo}).photo == call({"photo": sent}).photo == photo
    assert json.loads(capability.output.encode(Upload(photo=photo)))["photo"]["data"] == "YWJj"
    assert list(wrong_fields(call, {"photo": "/etc/passwd"})) == ["photo"]


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        (list[LocalPath], "is a LocalPath"),
        (Annotated[int, msgspec.Meta(ge=1)], "write it as pydantic.Field"),
        (pydantic.FilePath, "is a LocalPath"),
    ],
)
def test_what_a_model_would_pass_over_in_silence_is_a_fault(annotation, cause):
    model = pydantic.create_model("Made", field=(annotation, ...))

    def take(request: model) -> None: ...

    with pytest.raises(RegistryError, match=cause):
        declared(take, http="POST")


def test_a_call_that_uses_no_model_does_not_load_pydantic():
    script = (
        "import sys, majordomus\n"
        "m = majordomus.Module('m')\n"
        "@m.query\n"
        "def add(a: int, b: int = 2) -> int: return a + b\n"
        "print(majordomus.Registry([m]).call(add, {'a': 1}), 'pydantic' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "3 False\n"


def test_a_decimal_keeps_its_digits_in_a_flag_or_a_query_string():
    class Bill(pydantic.BaseModel):
        fee: Decimal
        tip: Decimal | None = pydantic.Field(None, ge=0)
        parts: list[Decimal] = []

    bills = Module("bills")

    @bills.query(http="GET /bill")
    def echo(bill: Bill) -> Bill:
        return bill

    sent = {"fee": "12.50", "tip": "0.1234567890123456789012", "parts": ["1.10", "2"]}
    client = TestClient(Registry([bills]).asgi(), "http://localhost")
    assert client.get("/bill", params=sent).json() == sent
    assert client.get("/bill?fee=1&tip=-1").json()["field"] == "tip"
