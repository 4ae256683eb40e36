"""Ask the mounts' servers what they offer, all at once."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing
from functools import partial

from anyio.from_thread import start_blocking_portal
from msgspec.structs import replace

from majordomus import CapabilityError, Module

from .mount import Mount, input_of, output_of
from .offers import Offer, Offering, Uncarried


def ask_all(mounts: Sequence[Mount]) -> list[Offering | CapabilityError]:
    """On a loop of its own, since the caller's thread may be running one already."""
    with start_blocking_portal() as portal:
        asking = [portal.start_task_soon(_ask, mount) for mount in mounts]
        return [each.result() for each in asking]


async def _ask(mount: Mount) -> Offering | CapabilityError:
    try:
        async with aclosing(await asyncio.to_thread(mount.open_server)) as server:
            offering = await server.ask()
    except CapabilityError as error:
        return error
    mount.health.note(None)
    return await asyncio.to_thread(_sound_part, offering)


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
