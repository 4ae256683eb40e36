"""The OpenAPI 3.1 document, with the operations that one caller may use."""

from typing import Any

from majordomus import Caller, Registry, __version__
from majordomus.extend import Definitions

from ..web import BUDGET_HEADER, EVENT_STREAM, METADATA_HEADER
from .error_responses import COMPONENTS, PROBLEM_SCHEMAS, error_responses
from .job_operations import add_jobs
from .operations import Operation
from .questions import ANSWERS_HEADER, STATE_HEADER
from .routes import CUT_HEADER, ELSEWHERE, WHOLE_INPUT, Route
from .security import add_security

_DESCRIPTION = f"""\
A list repeats its key: `?ids=4&ids=5`. What a query string cannot say, such as null or an empty \
list, goes in `?{WHOLE_INPUT}=` as a JSON object. In a path, `{ELSEWHERE}` stands for a value that \
is in the body or in `{WHOLE_INPUT}`.

Any call may carry `{BUDGET_HEADER}`, a number of tokens. A result that was cut to fit it has the \
header `{CUT_HEADER}`, and under `{METADATA_HEADER}: structured` the records in `_meta.budget`.

A call that accepts only `{EVENT_STREAM}` gets `progress` events, and then `result` or `error`.

A call that has a question answers 428, with the question in `data`. Call again with \
`{ANSWERS_HEADER}`, a JSON object with the answer under `data.key`, and with `data.state` in \
`{STATE_HEADER}`."""


def openapi_document(registry: Registry, caller: Caller) -> dict[str, Any]:
    definitions = Definitions(COMPONENTS)
    paths: dict[str, dict[str, Any]] = {}
    # OpenAPI forbids two paths that differ only in their parameters' names.
    first_of_pattern: dict[str, Route] = {}
    modules = {}
    for capability in registry.capabilities.values():
        exposure = registry.exposures(capability).get("http")
        if exposure and capability.runs and caller.may_use(capability):
            route = Route.of(exposure)
            shown = first_of_pattern.setdefault(route.pattern, route)
            operation = Operation(capability, route, definitions).write(shown.parameters)
            paths.setdefault(shown.template, {})[route.method.lower()] = operation
            modules[capability.module.id] = capability.module
    document: dict[str, Any] = {
        "openapi": "3.1.0",
        "info": {
            "title": registry.name,
            "version": registry.version or __version__,
            "description": f"{registry.description}\n\n{_DESCRIPTION}".lstrip(),
        },
        "tags": [{"name": name, "description": each.description} for name, each in modules.items()],
        "paths": paths,
        "components": {
            "schemas": {**definitions.schemas, **PROBLEM_SCHEMAS},
            "responses": error_responses(),
        },
    }
    add_security(document, registry)
    add_jobs(document, registry, caller, definitions)
    return document
