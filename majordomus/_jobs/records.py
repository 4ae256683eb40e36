"""A job's record, and how it is kept: a hash that expires, changed only by compare-and-set."""

import asyncio
import math
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import asynccontextmanager
from time import time
from typing import TYPE_CHECKING, Any

import msgspec

from .._call.caller import Caller
from .._call.job_status import ENDED, JobProgress, JobState
from .._errors import RateLimited, Refused, Unavailable

if TYPE_CHECKING:
    from docket import Docket

FORMAT_VERSION = 1
# How long a job that has not ended is kept after its last change.
UNFINISHED_SECONDS = 7 * 24 * 3600

# KEYS: the job, its owner's jobs, its owner's unfinished jobs. Both sets are scored by expiry.
# ARGV: the record as it was read, the new one, its name in the sets, the time, its expiry, its
# seconds, the most unfinished jobs (0 once it has ended), and its input or result, if new.
_SAVE = """
if (redis.call('HGET', KEYS[1], 'record') or '') ~= ARGV[1] then return 0 end
if ARGV[1] == '' then
  redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', ARGV[4])
  redis.call('ZREMRANGEBYSCORE', KEYS[3], '-inf', ARGV[4])
  if redis.call('ZCARD', KEYS[3]) >= tonumber(ARGV[7]) then return -1 end
end
redis.call('HSET', KEYS[1], 'record', ARGV[2])
if ARGV[8] then redis.call('HSET', KEYS[1], 'body', ARGV[8]) end
redis.call('EXPIRE', KEYS[1], ARGV[6])
redis.call('ZADD', KEYS[2], ARGV[5], ARGV[3])
if ARGV[7] == '0' then
  redis.call('ZREM', KEYS[3], ARGV[3])
else
  redis.call('ZADD', KEYS[3], ARGV[5], ARGV[3])
end
redis.call('EXPIRE', KEYS[2], LONGEST)
redis.call('EXPIRE', KEYS[3], LONGEST)
return 1
"""


class _Versioned(msgspec.Struct):
    version: int


class JobRecord(msgspec.Struct, frozen=True, kw_only=True):
    """`request` is a digest of the capability and the input. `runs` also tells a worker whether
    another has taken its job over. Times are seconds since the epoch."""

    version: int = FORMAT_VERSION
    id: str
    owner: str
    capability: str
    request: str
    caller: Caller
    transport: str
    origin: str
    trace: dict[str, str]
    created: float
    updated: float
    expires: float
    state: JobState = "queued"
    runs: int = 0
    crashes: int = 0
    progress: JobProgress | None = None
    error: dict[str, Any] | None = None
    headers: tuple[tuple[str, str], ...] = ()

    @property
    def has_ended(self) -> bool:
        return self.state in ENDED


# From a record to the fields that change, if any.
Change = Callable[[JobRecord], dict[str, Any] | None]


class JobRecords:
    """Beside its record, a job has one body: its input until it ends, and then its result."""

    def __init__(self, docket: "Docket", ttl: float, most_unfinished: int, patience: float) -> None:
        self._docket = docket
        self._ttl = ttl
        self._most_unfinished = most_unfinished
        self._patience = patience
        self._script = _SAVE.replace("LONGEST", str(math.ceil(max(ttl, UNFINISHED_SECONDS))))
        self._ends: dict[str, set[asyncio.Event]] = {}

    async def create(self, record: JobRecord, input: bytes) -> JobRecord:
        """The record that is kept under its id: an earlier one, if there is one."""
        while not await self._save(b"", record, input):
            if earlier := await self.read(record.id):
                return earlier
        return record

    async def read(self, job_id: str) -> JobRecord | None:
        stored = await self._field(job_id, "record")
        return _decode(stored) if stored else None

    async def body(self, job_id: str) -> bytes | None:
        return await self._field(job_id, "body")

    async def update(self, job_id: str, change: Change, result: bytes = b"") -> JobRecord | None:
        """The record afterwards. `result` is stored if the change ends the job."""
        while stored := await self._field(job_id, "record"):
            old = _decode(stored)
            if not (fields := change(old)):
                return old
            now, ends = time(), fields.get("state") in ENDED
            times = {"updated": now, "expires": now + (self._ttl if ends else UNFINISHED_SECONDS)}
            new = msgspec.structs.replace(old, **(times | fields))
            if await self._save(stored, new, result if ends else None):
                for waiter in self._ends.get(job_id, ()) if ends else ():
                    waiter.set()
                return new
        return None

    async def ids_of(self, owner: str) -> list[str]:
        """The newest first."""
        async with self.connection() as redis:
            names = await redis.zrangebyscore(self._docket.key(f"owner:{owner}"), time(), "+inf")
        return [name.decode().partition(" ")[2] for name in sorted(names, reverse=True)]

    async def watch(self, job_id: str) -> AsyncGenerator[JobRecord, None]:
        """Its record, ever less often, and at once when this process ends it."""
        ended, pause = asyncio.Event(), 0.01
        self._ends.setdefault(job_id, set()).add(ended)
        try:
            while record := await self.read(job_id):
                yield record
                timer = asyncio.get_running_loop().call_later(pause, ended.set)
                await ended.wait()
                timer.cancel()
                ended.clear()
                pause = min(pause * 1.5, 0.2)
        finally:
            self._ends[job_id].remove(ended)
            if not self._ends[job_id]:
                del self._ends[job_id]

    @asynccontextmanager
    async def connection(self) -> AsyncIterator[Any]:
        """Whatever uses the store within this raises `Unavailable` if it is down."""
        from redis import AuthenticationError, RedisError

        try:
            async with asyncio.timeout(self._patience), self._docket.redis() as redis:
                yield redis
        except AuthenticationError:
            raise Unavailable(
                "the store that keeps jobs refuses this user or password",
                remedy="check store.url, as in redis://USER:PASSWORD@HOST:6379/0",
            ) from None
        except (RedisError, OSError) as error:
            # Only the kind of error: its text may hold the URL, and so a password.
            raise Unavailable(
                f"the store that keeps jobs is down ({type(error).__name__})",
                remedy="try again later, or check store.url",
                data={"retry_after": 1},
            ) from None

    async def _field(self, job_id: str, name: str) -> bytes | None:
        async with self.connection() as redis:
            value: bytes | None = await redis.hget(self._docket.key(f"job:{job_id}"), name)
        return value

    async def _save(self, read: bytes, record: JobRecord, body: bytes | None) -> bool:
        names = f"job:{record.id}", f"owner:{record.owner}", f"unfinished:{record.owner}"
        now, most = time(), 0 if record.has_ended else self._most_unfinished
        numbers = now, record.expires, max(1, math.ceil(record.expires - now)), most
        arguments = [read, msgspec.json.encode(record), f"{record.created:018.6f} {record.id}"]
        arguments += [*map(str, numbers), *([] if body is None else [body])]
        async with self.connection() as redis:
            saved = await redis.eval(self._script, 3, *map(self._docket.key, names), *arguments)
        if saved < 0:
            raise RateLimited(
                f"this caller has {most:,} jobs that have not ended, which is the limit",
                remedy="wait for some, cancel some, or raise the jobs' setting max_unfinished",
                data={"retry_after": 5},
            )
        return bool(saved)


def _decode(stored: bytes) -> JobRecord:
    if msgspec.json.decode(stored, type=_Versioned).version > FORMAT_VERSION:
        raise Refused("a newer majordomus started this job", remedy="upgrade this one")
    return msgspec.json.decode(stored, type=JobRecord)
