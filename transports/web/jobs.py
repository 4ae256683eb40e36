"""A process that runs jobs: a server, or `majordomus worker`."""

import asyncio
import logging
import signal
import sys

from majordomus import Refused, Registry, RegistryError

from .logs import configure_logging
from .settings import HttpSettings

_STOPS = (signal.SIGINT, signal.SIGTERM)


def require_store(registry: Registry, what: str) -> None:
    if registry.runtime.has_jobs and not registry.runtime.store.shared:
        fault = f"{what} needs a store, or a job is known only to the process that started it"
        raise RegistryError([f"{fault}; set store.url to a Valkey or Redis server"])


def quieten_docket(registry: Registry) -> None:
    """While the store is down, it logs several tracebacks a second. We say so once."""
    if registry.runtime.has_jobs:
        logging.getLogger("docket").setLevel(logging.CRITICAL)


async def take_jobs(registry: Registry) -> None:
    """Without a store, there are none until this process starts one."""
    if registry.runtime.has_jobs and registry.runtime.store.shared:
        await registry.runtime.jobs.work()


def run_worker(registry: Registry) -> None:
    runtime = registry.runtime
    if not runtime.has_jobs:
        raise Refused(f"{registry.name} has no job to run", remedy="declare one with job=True")
    require_store(registry, "a worker")
    if not runtime.jobs.settings.concurrency:
        remedy = f"give this process another, with --set {runtime.jobs.module}.concurrency=8"
        raise Refused("a worker whose concurrency is 0 would run nothing", remedy=remedy)
    runtime.store.check()
    configure_logging(runtime.settings.get("http", HttpSettings()).log_format)
    quieten_docket(registry)
    asyncio.run(_work(registry))


async def _work(registry: Registry) -> None:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        for each in _STOPS:  # a second signal does not wait
            signal.signal(each, signal.SIG_DFL)
        loop.call_soon_threadsafe(stopping.set)

    for each in _STOPS:
        signal.signal(each, stop)
    async with registry:
        await take_jobs(registry)
        concurrency = registry.runtime.jobs.settings.concurrency
        print(f"working on the jobs of {registry.name}, {concurrency} at a time", file=sys.stderr)
        await stopping.wait()
