"""Jobs in the OpenAPI document."""

from typing import Any

from majordomus import Caller, Registry
from majordomus.extend import Definitions

from ..web import JSON
from .error_responses import ERROR_REFERENCES
from .jobs import (
    ASYNC,
    JOB_STATE_HEADER,
    KEY_HEADER,
    LONGEST_WAIT,
    PREFER,
    outcome_path,
    served_jobs,
)

Json = dict[str, Any]

_TEXT = {"type": "string"}
_STARTING = {
    PREFER: f"`{ASYNC}` answers 202 at once. Without it, the call waits for the job.",
    KEY_HEADER: "Of your calls with this key, only the first starts a job. Others get that job.",
}
_OUTCOME = (
    "202 and the job's status until it ends. Then its result, or its error; 409 if it was "
    f"cancelled. `{JOB_STATE_HEADER}` tells a job's own error from that of this request."
)


def add_jobs(document: Json, registry: Registry, caller: Caller, definitions: Definitions) -> None:
    """After the security, since these operations are no capability's."""
    jobs = [each for each in served_jobs(registry) if each.runs and caller.may_use(each)]
    if not jobs:
        return
    schema = definitions.schema(registry.runtime.jobs.status_shape, is_input=False)
    document["components"]["schemas"] |= definitions.schemas
    status = {"description": "The job's status.", "content": {JSON: {"schema": schema}}}
    operations = [each for path in document["paths"].values() for each in path.values()]
    for operation in operations:
        if registry.capabilities[operation["operationId"]] in jobs:
            _add_start(operation, status)
    module = registry.runtime.jobs.module
    shared: Json = {"tags": [module]}
    if "security" in document and any(each.public for each in jobs):
        shared["security"] = [{}, *document["security"]]
    binary = {"schema": {"type": "string", "format": "binary"}}
    result = {"description": "The result.", "content": {JSON: {"schema": {}}, "*/*": binary}}
    waiting = f"`wait=N` waits up to N seconds for the job's end, and {LONGEST_WAIT} at most."
    document["paths"][outcome_path(registry)] = {
        "get": {
            "operationId": f"{module}.outcome",
            "summary": "Get a job's status, and then its result.",
            "description": _OUTCOME,
            "parameters": [_id(), _header(PREFER, waiting)],
            "responses": {"200": result, "202": status, **ERROR_REFERENCES},
            **shared,
        },
        "delete": {
            "operationId": f"{module}.abandon",
            "summary": "Cancel a job.",
            "parameters": [_id()],
            "responses": {"200": status, **ERROR_REFERENCES},
            **shared,
        },
    }


def _add_start(operation: Json, status: Json) -> None:
    taken = {each["name"] for each in operation["parameters"] if each["in"] == "header"}
    operation["parameters"] += [
        _header(*each) for each in _STARTING.items() if each[0] not in taken
    ]
    location = {"description": "Gives the job's status, and then its result.", "schema": _TEXT}
    responses = operation["responses"]
    if own := responses.get("202"):  # the route's own status for its result
        forms = [own["content"].get(JSON, {}).get("schema", {}), status["content"][JSON]["schema"]]
        own["content"][JSON] = {"schema": {"anyOf": forms}}
    responses.setdefault("202", dict(status)).setdefault("headers", {})["Location"] = location


def _id() -> Json:
    return {"name": "id", "in": "path", "required": True, "schema": _TEXT}


def _header(name: str, description: str) -> Json:
    return {"name": name, "in": "header", "description": description, "schema": _TEXT}
