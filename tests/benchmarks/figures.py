"""Runs with stated figures, so that no test depends on a clock."""

import msgspec

from majordomus.benchmarks.reports import Measurement, Platform, Run

HERE = Platform("here", "Linux x86_64", "Xeon", 2, "CPython 3.11.7", "1.0")


def measured(ms, capability="shop.find", transport="direct", case="tea", pace=1.0, **changes):
    times = dict.fromkeys(("cold_ms", "min_ms", "p50_ms", "max_ms", "mean_ms"), ms)
    percentiles = dict.fromkeys(("p90_ms", "p95_ms", "p99_ms"))
    figures = {"samples": 5, "stdev_ms": 0.0, "reference_ms": pace, **times, **percentiles}
    return Measurement(capability, transport, case, **figures | changes)


def run_of(*results, **changes):
    run = Run(1, "demo", "abc", None, "2026-01-01T00:00:00Z", HERE, False, list(results))
    return msgspec.structs.replace(run, **changes)
