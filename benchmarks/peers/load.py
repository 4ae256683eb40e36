"""Load on a real server, on loopback: python benchmarks/peers/load.py REPOSITORY

1. Holds many connections busy with cheap calls, and reports the statuses and the memory.
2. Compares a cheap call's p99 on an idle server with its p99 while plans of REPOSITORY run.
   Each round has a new server with an empty cache. `--seconds 0` measures this alone.

It exits 10 on a 5xx other than a stated 503, or if the memory grows. Linux only, for /proc.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import uvloop

CHEAP = "/api/v1/context/threshold?context_tokens=1000"
MESSAGES = {"messages": [{"role": "user", "content": "Is the server up?"}], "max_tokens": 100}
TOOL_CALL = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "tools/call",
    "params": {"name": "majordomus_context_threshold", "arguments": {}},
}
MIX = [(CHEAP, None), (CHEAP, None), ("/api/v1/context/fit", MESSAGES), ("/mcp", TOOL_CALL)]
MOST_GROWTH = 1.05


@contextmanager
def server(repository):
    command = [sys.executable, "-P", "-m", "majordomus", "-C", repository]
    command += ["--set", "http.access_log=false", "serve", "--port", "0"]
    with (
        tempfile.TemporaryDirectory() as empty_cache,
        subprocess.Popen(
            command,
            env=os.environ | {"XDG_CACHE_HOME": empty_cache},
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        try:
            yield process.pid, int(process.stderr.readline().rpartition(":")[2])
        finally:
            process.terminate()


class Connection:
    @classmethod
    async def open(cls, port):
        self = cls()
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    async def request(self, path, body=None):
        """The status, or `503 unstated` for one that does not say why."""
        content = json.dumps(body).encode() if body else b""
        head = (
            f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nhost: localhost\r\naccept: */*\r\n"
            f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n"
        )
        self.writer.write(head.encode() + content)
        answer = await self.reader.readuntil(b"\r\n\r\n")
        text = await self.reader.readexactly(int(re.search(rb"content-length: (\d+)", answer)[1]))
        status = answer[9:12].decode()
        if b'"isError":true' in text:
            return "500 in MCP"
        return "503 unstated" if status == "503" and b'"unavailable"' not in text else status


def megabytes(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def hold(pid, port, connections, seconds):
    warm = await Connection.open(port)
    for request in MIX:
        await warm.request(*request)
    statuses, end = Counter(), time.monotonic() + seconds

    async def keep_busy(request):
        connection = await Connection.open(port)
        while time.monotonic() < end:
            statuses[await connection.request(*request)] += 1

    clients = asyncio.gather(*(keep_busy(MIX[i % len(MIX)]) for i in range(connections)))
    memory = []
    for _ in range(6):
        await asyncio.sleep(seconds / 6)
        memory.append(megabytes(pid))
    await clients
    print(f"{connections} connections for {seconds} s: {dict(statuses)}")
    print(f"  {statuses.total() / seconds:,.0f} calls a second")
    print(f"  memory in MB: {', '.join(f'{each:.0f}' for each in memory)}")
    failed = any(status.startswith("5") and status != "503" for status in statuses)
    return not failed and memory[-1] <= memory[0] * MOST_GROWTH


async def latencies(connection, is_done):
    """One call every 5 ms, so that the client itself leaves the cores free."""
    samples = []
    while not is_done(samples):
        started = time.perf_counter()
        if (status := await connection.request(CHEAP)) != "200":
            raise SystemExit(f"the cheap call answered {status}")
        samples.append((time.perf_counter() - started) * 1000)
        await asyncio.sleep(0.005)
    return samples


async def beside_plans(port, plans):
    cheap = await Connection.open(port)
    await latencies(cheap, lambda samples: len(samples) >= 100)
    idle = await latencies(cheap, lambda samples: len(samples) >= 500)
    planners = [await Connection.open(port) for _ in range(plans)]

    async def plan(connection, rounds):
        for _ in range(rounds):
            if (status := await connection.request("/api/v1/pack/plan")) != "200":
                raise SystemExit(f"the plan answered {status}")

    samples = {"idle": idle}
    for name, rounds in (("cold", 1), ("warm", 5)):
        running = asyncio.gather(*(plan(connection, rounds) for connection in planners))
        busy = await latencies(cheap, lambda samples, r=running: r.done() and len(samples) > 1)
        await running
        samples[f"beside {plans} {name} plans"] = busy
    return samples


def report(rounds):
    """One cold plan is too short for a p99, so the rounds' samples are taken together."""
    pooled = {name: [ms for each in rounds for ms in each[name]] for name in rounds[0]}
    p99 = {
        name: statistics.quantiles(x, n=100, method="inclusive")[98] for name, x in pooled.items()
    }
    for name, samples in pooled.items():
        print(
            f"cheap call, {name}: p50 {statistics.median(samples):.2f} ms, p99 {p99[name]:.2f} ms "
            f"({p99[name] / p99['idle']:.1f} times idle, {len(samples)} samples)"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("repository")
    parser.add_argument("--connections", type=int, default=200)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--plans", type=int, default=2, help="plans that run at the same time")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    held, rounds = True, []
    if options.seconds:
        with server(options.repository) as (pid, port):
            held = uvloop.run(hold(pid, port, options.connections, options.seconds))
    for _ in range(options.rounds):
        with server(options.repository) as (_, port):
            rounds.append(uvloop.run(beside_plans(port, options.plans)))
    report(rounds)
    return 0 if held else 10


if __name__ == "__main__":
    sys.exit(main())
