"""Phrases that the terminal and the reference share."""

from majordomus.extend import CapabilityDescription


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def nature_of(capability: CapabilityDescription) -> list[str]:
    """A sentence for each way in which it is more than a plain call."""
    keys = ", ".join(capability.questions)
    sentences = {
        "It is deprecated.": capability.deprecated,
        "It is a stream: the items of its output are sent as they come.": capability.stream,
        "It is a job: a call can outlive its request.": capability.job,
        f"It asks questions, with the keys: {keys}.": bool(keys),
    }
    return [sentence for sentence, holds in sentences.items() if holds]


def policies_of(capability: CapabilityDescription) -> dict[str, str]:
    policies = capability.policies
    cache = "off"
    if policies.cache:
        life = "for ever" if policies.cache.ttl is None else f"for {policies.cache.ttl:g} s"
        cache = f"{counted(policies.cache.max_entries, 'result')}, {life}"
    waiver = policies.benchmark.reason
    access = {"scopes": ", ".join(policies.scopes), "token": "not needed" * policies.public}
    return {
        **{name: text for name, text in access.items() if text},
        "cache": cache,
        "timeout": "none" if policies.timeout is None else f"{policies.timeout:g} s",
        "benchmark": "required" if policies.benchmark.required else f"waived: {waiver}",
    }


def measured_on(capability: CapabilityDescription, case: str) -> str:
    transports = [each.transport for each in capability.benchmark_targets if each.case == case]
    return ", ".join(transports) or "none"
