"""A service with something public, something for any user, and something behind a scope."""

import time

from majordomus import Cache, CallContext, Module

desk = Module("desk")
lobby = Module("lobby")


@desk.query(http="GET /me", mcp="me", resource="desk://me")
def me(call: CallContext) -> dict:
    caller = call.caller
    return {"name": caller.name, "issuer": caller.issuer, "team": caller.claims.get("team")}


@desk.query(http="GET /stamp", cache=Cache(max_entries=9, ttl=600))
def stamp() -> int:
    return time.time_ns()


@desk.query(http="GET /rows")
def rows() -> list[int]:
    return list(range(5000))


@desk.command(http="POST /shred", mcp="shred", scopes=["desk:write", "desk:shred"])
def shred() -> str:
    return "shredded"


@desk.command(http="POST /tidy")
def tidy(call: CallContext) -> str:
    return call.call("desk.shred")


@lobby.query(http="GET /hours", mcp="hours", public=True)
def hours(call: CallContext) -> str:
    return f"9 to 5, {call.caller.name}"


@lobby.query(http="GET /peek", public=True)
def peek(call: CallContext) -> dict:
    return call.call("desk.me")
