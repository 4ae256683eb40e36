"""`/metrics`, for Prometheus. Under several workers, each answers with the sums of all."""

import asyncio
import os
from collections.abc import Iterator
from typing import Any

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    generate_latest,
)
from prometheus_client.multiprocess import MultiProcessCollector

from majordomus import Caller, Registry
from majordomus._registry import executor_of

from .exchange import Exchange

_LABELS = ("capability", "transport", "outcome")
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)


class Metrics:
    def __init__(self, registry: Registry) -> None:
        self._registry = registry
        own = CollectorRegistry()
        self._calls = Counter("majordomus_calls", "Calls that ended.", _LABELS, registry=own)
        self._seconds = Histogram(
            "majordomus_call_seconds", "Time of a call.", _LABELS, registry=own, buckets=_BUCKETS
        )
        self._refusals = Counter(
            "majordomus_http_refusals",
            "Requests that were refused before they reached a capability.",
            ("outcome",),
            registry=own,
        )
        self._series: dict[tuple[str, str, str], tuple[Counter, Histogram]] = {}
        self._source = own
        if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
            self._source = CollectorRegistry()
            MultiProcessCollector(self._source)  # type: ignore[no-untyped-call]
        executor_of(registry).observer = self._observe

    def refused(self, code: str) -> None:
        self._refusals.labels(code).inc()

    async def answer(self, exchange: Exchange) -> None:
        visible: Any = _Visible(self._source, self._registry, exchange.caller)
        body = await asyncio.to_thread(generate_latest, visible)
        await exchange.respond(200, body, CONTENT_TYPE_LATEST)

    def _observe(self, capability: str, transport: str, outcome: str, seconds: float) -> None:
        key = capability, transport, outcome
        if key not in self._series:
            self._series[key] = self._calls.labels(*key), self._seconds.labels(*key)
        calls, times = self._series[key]
        calls.inc()
        times.observe(seconds)


class _Visible:
    """The samples of the capabilities that a caller may use."""

    def __init__(self, source: CollectorRegistry, registry: Registry, caller: Caller) -> None:
        self._source = source
        self._hidden = {
            name for name, each in registry.capabilities.items() if not caller.may_use(each)
        }

    def collect(self) -> Iterator[Any]:
        for metric in self._source.collect():
            samples = metric.samples
            metric.samples = [s for s in samples if s.labels.get("capability") not in self._hidden]
            yield metric
