"""Ask the mounts' servers what they offer, all at once."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial

from msgspec.structs import replace

from majordomus import CapabilityError, Module

from .mount import Mount, input_of, output_of
from .offers import Offer, Offering, Uncarried


def ask_all(mounts: Sequence[Mount]) -> list[Offering | CapabilityError]:
    """On a thread of its own, since the caller's may be running an event loop."""

    async def each() -> list[Offering | CapabilityError]:
        return await asyncio.gather(*map(_ask, mounts))

    loop = asyncio.new_event_loop()
    asking = loop.create_task(each())
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(loop.run_until_complete, asking).result()
        finally:
            loop.call_soon_threadsafe(asking.cancel)  # after a Ctrl-C
            pool.submit(loop.run_until_complete, loop.shutdown_asyncgens())
            pool.submit(loop.close)


async def _ask(mount: Mount) -> Offering | CapabilityError:
    try:
        async with aclosing(mount.open_server()) as server:
            try:
                async with asyncio.timeout(seconds := mount.spec.start_seconds):
                    offering = await server.ask()
            except TimeoutError:
                raise server.down(f"it did not say what it offers within {seconds:g} s") from None
    except CapabilityError as error:
        return error
    mount.health.note(None)
    return _sound_part(offering)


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
