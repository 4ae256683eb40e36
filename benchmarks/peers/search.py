#!/usr/bin/env python3
"""How often the right tool is among the first five, here and with FastMCP's BM25SearchTransform.

    search.py toole FOLDER   the folder `dataset` of HowieHwong/MetaTool; every tenth query
    search.py bfcl FOLDER    `berkeley-function-call-leaderboard/bfcl_eval/data` of
                             ShishirPatil/gorilla; the sets `multiple` and `live_multiple`

Both sides get the same names, descriptions and parameters, and are asked through their public
search. The first run installs FastMCP in .peers/transports.
"""

import argparse
import csv
import json
import re
import subprocess
from pathlib import Path
from typing import Annotated

import msgspec

from majordomus import Module, Registry

LIMIT = 5

PEER = """
import asyncio, json, sys
from fastmcp import Client, FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool

async def main(tools, queries, limit):
    names = lambda found: [{"name": each.name} for each in found]
    search = BM25SearchTransform(max_results=limit, search_result_serializer=names)
    server = FastMCP(transforms=[search])
    for name, (description, fields) in tools.items():
        schema = {key: {"type": "string", "description": about} for key, about in fields.items()}
        parameters = {"type": "object", "properties": schema}
        server.add_tool(Tool(name=name, description=description, parameters=parameters))
    found = [await server.call_tool("search_tools", {"query": each}) for each in queries]
    results = [each.structured_content["result"] for each in found]
    json.dump([[tool["name"] for tool in each] for each in results], sys.stdout)

asyncio.run(main(*json.load(sys.stdin)))
"""


def read_toole(folder):
    described = json.loads((folder / "plugin_des.json").read_bytes())
    with (folder / "data" / "all_clean_data.csv").open(encoding="utf-8", newline="") as file:
        queries = [(row["Query"], row["Tool"]) for row in csv.DictReader(file)][::10]
    return {name: (description, {}) for name, description in described.items()}, queries


def read_bfcl(folder):
    """The functions of all the questions make one catalogue. A name's first description counts."""
    tools, queries = {}, []
    for name in ("BFCL_v4_multiple.json", "BFCL_v4_live_multiple.json"):
        cases, answers = (
            map(json.loads, file.read_bytes().splitlines())
            for file in (folder / name, folder / "possible_answer" / name)
        )
        for case, answer in zip(cases, answers, strict=True):
            for each in case["function"]:
                fields = each["parameters"]["properties"]
                about = {key: field.get("description", "") for key, field in fields.items()}
                tools.setdefault(each["name"], (each["description"], about))
            queries.append((case["question"][0][-1]["content"], *answer["ground_truth"][0]))
    return tools, queries


def ours(tools, queries):
    module, names = Module("tools"), {}
    for name, (description, fields) in tools.items():
        snake = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+", "_", name).lower()
        snake = snake if snake[0].isalpha() else f"n{snake}"
        while f"tools.{snake}" in names:
            snake += "_"
        names[f"tools.{snake}"] = name
        module.query(name=snake)(handler_of(description, fields))
    with Registry([module]) as registry:
        for query in queries:
            request = {"query": query, "limit": LIMIT, "among": list(names)}
            found = registry.call("capabilities.search", request).capabilities
            yield [names[each.id] for each in found]


def handler_of(description, fields):
    named = {f"f{number}": key for number, key in enumerate(fields)}
    typed = [(f, Annotated[str, msgspec.Meta(description=fields[key])]) for f, key in named.items()]

    def handler(request: msgspec.defstruct("Input", typed, rename=named)) -> None: ...

    handler.__doc__ = description
    return handler


def fastmcp(tools, queries):
    from transports import ENV, PEER_PYTHON, install

    install()
    given = json.dumps([tools, queries, LIMIT]).encode()
    return json.loads(subprocess.check_output([PEER_PYTHON, "-c", PEER], input=given, env=ENV))


def main():
    readers = {"toole": read_toole, "bfcl": read_bfcl}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", choices=readers)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--alone", action="store_true", help="leave FastMCP out")
    arguments = parser.parse_args()
    tools, cases = readers[arguments.data](arguments.folder)
    queries, right = map(list, zip(*cases, strict=True))
    print(f"{len(tools):,} tools, {len(queries):,} queries")
    for name, side in [("majordomus", ours), ("FastMCP", fastmcp)][: 2 - arguments.alone]:
        found = list(zip(right, side(tools, queries), strict=True))
        first, five = (sum(r in each[:n] for r, each in found) / len(found) for n in (1, LIMIT))
        print(f"{name:<12} first: {first:.1%}   among the first five: {five:.1%}", flush=True)


if __name__ == "__main__":
    main()
