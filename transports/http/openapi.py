"""The OpenAPI 3.1 document, with the operations that one caller may use."""

from http import HTTPStatus
from typing import Any

from majordomus import Caller, Capability, Registry, __version__
from majordomus.extend import Definitions, Field, Kind, Mark, to_json

from ..web import BUDGET_HEADER, JSON, METADATA_HEADER, PROBLEM
from ..web.problems import STATUSES
from .routes import CUT_HEADER, ELSEWHERE, WHOLE_INPUT, Route

_COMPONENTS = "#/components/schemas/"
_PROBLEM_NAME = "majordomus.Problem"
_ERROR_STATUSES = sorted({*STATUSES.values(), 415})

_DESCRIPTION = f"""\
A list repeats its key: `?ids=4&ids=5`. What a query string cannot say, such as null or an empty \
list, goes in `?{WHOLE_INPUT}=` as a JSON object. In a path, `{ELSEWHERE}` stands for a value that \
is in the body or in `{WHOLE_INPUT}`.

Any call may carry `{BUDGET_HEADER}`, a number of tokens. A result that was cut to fit it has the \
header `{CUT_HEADER}`, and under `{METADATA_HEADER}: structured` the records in `_meta.budget`."""

_PROBLEM = {
    "title": "Problem",
    "description": "An error, as RFC 9457 describes.",
    "type": "object",
    "properties": {
        "type": {"type": "string"},
        "title": {"type": "string"},
        "status": {"type": "integer"},
        "code": {"type": "string", "enum": list(STATUSES), "description": "The kind of error."},
        "detail": {"type": "string", "description": "What is wrong."},
        "field": {"type": "string", "description": "The field at fault."},
        "remedy": {"type": "string", "description": "What to do about it."},
        "data": {"type": "object", "description": "Facts that belong to this kind of error."},
    },
    "required": ["type", "title", "status", "code", "detail"],
}


def openapi_document(registry: Registry, caller: Caller) -> dict[str, Any]:
    definitions = Definitions(_COMPONENTS)
    paths: dict[str, dict[str, Any]] = {}
    # OpenAPI forbids two paths that differ only in their parameters' names.
    first_of_pattern: dict[str, Route] = {}
    modules = {}
    for capability in registry.capabilities.values():
        exposure = registry.exposures(capability).get("http")
        if exposure and capability.runs and caller.may_use(capability):
            route = Route.of(exposure)
            shown = first_of_pattern.setdefault(route.pattern, route)
            operation = _operation(capability, route, shown.parameters, definitions)
            paths.setdefault(shown.path, {})[route.method.lower()] = operation
            modules[capability.module.id] = capability.module
    document: dict[str, Any] = {
        "openapi": "3.1.0",
        "info": {"title": registry.name, "version": __version__, "description": _DESCRIPTION},
        "tags": [{"name": name, "description": each.description} for name, each in modules.items()],
        "paths": paths,
        "components": {
            "schemas": {**definitions.schemas, _PROBLEM_NAME: _PROBLEM},
            "responses": {str(status): _error_response(status) for status in _ERROR_STATUSES},
        },
    }
    if registry.runtime.requires_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
    return document


def _operation(
    capability: Capability[Any, Any], route: Route, path_names: list[str], definitions: Definitions
) -> dict[str, Any]:
    fields = capability.input_shape.fields
    cases = {name: to_json(case.input) for name, case in capability.cases.items() if not case.setup}
    parameters = [
        _parameter(fields[name], "path", shown, cases, definitions) | {"required": True}
        for name, shown in zip(route.parameters, path_names, strict=True)
    ]
    rest = {name: field for name, field in fields.items() if name not in route.parameters}
    for field in list(rest.values()):
        if header := field.shape.marks.get(Mark.HEADER):
            parameters.append(_parameter(field, "header", header, cases, definitions))
            if field.required:
                del rest[field.name]
    output = definitions.schema(capability.output_shape, is_input=False)
    operation: dict[str, Any] = {
        "operationId": capability.id,
        "summary": capability.summary,
        "description": capability.description,
        "tags": [capability.module.id],
        "parameters": parameters,
        "responses": {
            "200": {"description": "The result.", "content": {JSON: {"schema": output}}},
            **{str(each): {"$ref": f"#/components/responses/{each}"} for each in _ERROR_STATUSES},
        },
    }
    if route.has_body:
        operation["requestBody"] = _body(capability, rest, cases, definitions)
    else:
        parameters += [_parameter(rest[name], "query", name, cases, definitions) for name in rest]
    return operation


def _body(
    capability: Capability[Any, Any],
    fields: dict[str, Field],
    cases: dict[str, Any],
    definitions: Definitions,
) -> dict[str, Any]:
    required = [name for name, field in fields.items() if field.required]
    if len(fields) == len(capability.input_shape.fields):
        schema = definitions.schema(capability.input_shape, is_input=True)
    else:
        schema = definitions.inline(capability.input_shape, is_input=True)
        schema["properties"] = {name: schema["properties"][name] for name in fields}
        schema["required"] = required
    examples = {
        name: {"value": {key: item for key, item in case.items() if key in fields}}
        for name, case in cases.items()
    }
    return {"required": bool(required), "content": {JSON: {"schema": schema, "examples": examples}}}


def _parameter(
    field: Field, place: str, name: str, cases: dict[str, Any], definitions: Definitions
) -> dict[str, Any]:
    parameter = {"name": name, "in": place, "required": field.required}
    if field.description:
        parameter["description"] = field.description
    examples = {
        case: {"value": value[field.name]}
        for case, value in cases.items()
        if field.name in value and field.to_texts(value[field.name])
    }
    content: dict[str, Any] = {"examples": examples} if examples else {}
    if field.scalar or field.item:
        return parameter | content | {"schema": _bare_schema(field, place, definitions)}
    content["schema"] = definitions.field(field, is_input=True)
    return parameter | {"content": {JSON: content}}


def _bare_schema(field: Field, place: str, definitions: Definitions) -> dict[str, Any]:
    """Without what bare text cannot say: null, and a required list that is empty."""
    shape = field.shape.without_null()
    schema = definitions.inline(shape, is_input=True)
    if item := field.item:
        schema["items"] = definitions.inline(item, is_input=True)
        if field.required:
            schema["minItems"] = max(1, schema.get("minItems", 0))
    elif place == "path" and shape.kind is Kind.TEXT:
        schema["not"] = {"const": ELSEWHERE}
    default = definitions.field(field, is_input=True).get("default")
    return schema if default is None else schema | {"default": default}


def _error_response(status: int) -> dict[str, Any]:
    schema = {"$ref": _COMPONENTS + _PROBLEM_NAME}
    return {"description": HTTPStatus(status).phrase, "content": {PROBLEM: {"schema": schema}}}
