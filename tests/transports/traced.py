"""Makes calls under the real OpenTelemetry SDK, and prints the spans of each way of calling."""

import asyncio
import json
import logging
import sys
from collections.abc import Iterator
from contextlib import suppress

import httpx
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from majordomus import CallContext, InternalError, Module, Registry

traced = Module("traced")
exporter, tracer = InMemorySpanExporter(), trace.get_tracer("test")


@traced.query(http="GET /outer", mcp="outer")
def outer(call: CallContext) -> str:
    with tracer.start_as_current_span("own work"):
        return call.call("traced.inner")


@traced.query
async def inner(call: CallContext) -> str:
    return call.trace.get("traceparent", "")


@traced.query
def rows() -> Iterator[int]:
    yield from (1, 2)


@traced.query
def fail() -> int:
    raise ValueError("hunter2")


def taken():
    spans = [json.loads(each.to_json()) for each in exporter.get_finished_spans()]
    exporter.clear()
    return spans


async def served(registry, parent):
    found, transport = {}, httpx.ASGITransport(registry.asgi())
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
        await http.get("/outer", headers={"traceparent": parent})
        found["http"] = taken()
        newer = {
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        }
        named = {
            "mcp-protocol-version": "2026-07-28",
            "mcp-method": "tools/call",
            "mcp-name": "outer",
        }
        for way, meta, headers in ("mcp", {}, {}), ("mcp 2026", newer, named):
            params = {"name": "outer", "_meta": {"traceparent": parent, **meta}}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
            (await http.post("/mcp", json=message, headers=headers)).raise_for_status()
            found[way] = taken()
    return found


if __name__ == "__main__":
    logging.disable()
    with Registry([traced]) as registry:
        assert registry.call("traced.outer") == ""  # a provider may come after the first call
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        trace.set_tracer_provider(provider)
        found = asyncio.run(served(registry, sys.argv[1]))
        with tracer.start_as_current_span("script"):
            found["passed on"] = registry.call("traced.outer")
        found["direct"] = taken()
        for _ in registry.stream("traced.rows"):
            tracer.start_span("reading").end()
        found["stream"] = taken()
        with suppress(InternalError):
            registry.call("traced.fail")
        print(json.dumps(found | {"failure": taken()}))
