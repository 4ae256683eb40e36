"""A user's own transport, broken on purpose: the direct call, with a fault chosen by `expose=`."""

from contextlib import contextmanager

from majordomus import Client, Exposure, InvalidInput, Refused, Transport


class RelayClient(Client):
    def __init__(self, registry, direct):
        self._registry = registry
        self._direct = direct

    def call(self, capability_id, input):
        fault = self._registry.capabilities[capability_id].options["expose"]["relay"]
        return fault(lambda input: self._direct.call(capability_id, input), dict(input))


class Relay(Transport):
    def expose(self, capability, value, registry_name):
        return Exposure(capability.id)

    @contextmanager
    def connect(self, registry):
        with registry.connect("direct") as direct:
            yield RelayClient(registry, direct)


transport = Relay()


def faithful(call, input):
    return call(input)


def strips_text(call, input):
    if isinstance(input.get("text"), str):
        input["text"] = input["text"].strip(" ")
    return call(input)


def caps_numbers(call, input):
    result = call(input)
    return {**result, "count": min(result["count"], 99)}


def drops_null(call, input):
    return call({name: value for name, value in input.items() if value is not None})


def drops_unknown_keys(call, input):
    return call({name: input[name] for name in ("text", "count", "note", "on") if name in input})


def writes_booleans_as_numbers(call, input):
    result = call(input)
    return {**result, "on": int(result["on"])}


def loses_a_field(call, input):
    return {name: value for name, value in call(input).items() if name != "note"}


def changes_the_code(call, input):
    try:
        return call(input)
    except InvalidInput as error:
        raise Refused(error.detail) from None


def crashes(call, input):
    raise ConnectionResetError("gone")
