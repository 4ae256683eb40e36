"""Ask the mounts' servers what they offer, or whether they are up, all at once."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from functools import partial
from typing import TypeVar

from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from majordomus import CapabilityError, Module

from .mount import Mount, input_of, output_of
from .offers import Offer, Offering, Uncarried
from .upstream import MountedServer

T = TypeVar("T")


def ask_all(mounts: Sequence[Mount]) -> list[Offering | CapabilityError]:
    return _visit_all(mounts, _ask)


def check_all(mounts: Sequence[Mount]) -> None:
    """The outcome is in each mount's `health`."""
    _visit_all(mounts, lambda server: server.check())


def _visit_all(
    mounts: Sequence[Mount], errand: Callable[[MountedServer], Awaitable[T]]
) -> list[T | CapabilityError]:
    """On a loop of its own, since the caller's thread may be running one already."""

    async def visit(mount: Mount) -> T | CapabilityError:
        try:
            async with aclosing(await asyncio.to_thread(mount.open_server)) as server:
                return await errand(server)
        except CapabilityError as error:
            return error

    with start_blocking_portal() as portal:
        visits = [portal.start_task_soon(visit, mount) for mount in mounts]
        return [each.result() for each in visits]


async def _ask(server: MountedServer) -> Offering:
    return await asyncio.to_thread(_sound_part, await server.ask())


def _sound_part(offering: Offering) -> Offering:
    """One broken schema would otherwise break the tool list of the whole registry."""
    offers, skipped = [], list(offering.skipped)
    for offer in offering.offers:
        if fault := _schema_fault(offer, offering):
            skipped.append(Uncarried(offer.name, fault))
        else:
            offers.append(offer)
    return replace(offering, offers=offers, skipped=skipped)


def _schema_fault(offer: Offer, offering: Offering) -> str | None:
    trial = Module("trial").declare(
        offer.kind,
        print,
        input=partial(input_of, offer, offering),
        output=partial(output_of, offer, offering, is_checked=True, varies=False),
    )
    try:
        return next(iter([*trial.input.faults(), *trial.output.faults()]), None)
    except RecursionError:
        return "its schema is nested too deeply"
    except (AttributeError, TypeError, ValueError):
        return "its schema is malformed"
