"""A module for the example: one capability, slow enough to report its progress."""

from math import isqrt
from typing import Annotated

import msgspec

from majordomus import CallContext, Module

primes = Module("primes", description="Prime numbers.")

STEP = 1000


class CountInput(msgspec.Struct):
    below: Annotated[int, msgspec.Meta(ge=0, le=100_000, description="Where to stop.")]


class Count(msgspec.Struct):
    primes: int


@primes.query(expose={"lines": True}, cases={"small": CountInput(below=2500)})
def count(request: CountInput, call: CallContext) -> Count:
    """Count the primes below a number."""
    found = 0
    for number in range(2, request.below):
        found += all(number % divisor for divisor in range(2, isqrt(number) + 1))
        if number % STEP == 0:
            call.check_cancelled()
            call.progress(number, request.below)
    return Count(found)
