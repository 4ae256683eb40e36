"""Compare `context.fit` with LangChain's and LiteLLM's `trim_messages`.

    python benchmarks/peers/context.py FOLDER

FOLDER holds conversations, each a JSON list of OpenAI chat messages. It may also be one file of
tau-bench's trajectories. The peers are installed in .peers/context on the first run, and work
offline. Each tool counts tokens its own way, so each gets budgets from its own count, and is judged
by it. With --costs, this only times `fit`.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean

PEERS = Path(__file__).resolve().parents[2] / ".peers" / "context"
PACKAGES = ("langchain-core==1.9.6", "litellm==1.114.2")
# LiteLLM then reads its price list from its own package, which holds the vocabulary too.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false"}
SHARES = (0.25, 0.5, 0.75)
FAULTS = ("refused", "over budget", "latest user message altered", "pair broken", "JSON spoiled")
TALLIES = (
    *("stable steps", "user messages kept", "the same, where they take under a third"),
    *("identifiers in view", "the same, within the budget"),
)
# A word with a digit and a letter, or with an underscore, a slash or a dot inside: an id or a path.
WORD = re.compile(r"\w[\w./@-]{2,}\w")
IDENTIFIER = re.compile(r"[A-Za-z].*\d|\d.*[A-Za-z]|\w[_/.][A-Za-z]|^\d{5}")


def ours():
    from majordomus import Refused, Registry
    from majordomus.capabilities.context import context

    registry = Registry([context], name="peers")

    def fit(messages, budget):
        return registry.call("context.fit", {"messages": messages, "max_tokens": budget})

    def trim(messages, budget):
        try:
            return fit(messages, budget).messages
        except Refused:
            return None

    return lambda messages: fit(messages, 10**9).tokens_before, trim


def langchain():
    from langchain_core.messages import convert_to_messages, trim_messages
    from langchain_core.messages.utils import count_tokens_approximately

    def trim(messages, budget):
        # Ids lead back to the originals, so that converting does not count as a change.
        converted = convert_to_messages(
            [m | {"id": str(n)} for n, m in enumerate(filled(messages))]
        )
        kept = trim_messages(
            converted,
            max_tokens=budget,
            token_counter=count_tokens_approximately,
            strategy="last",
            include_system=True,
            start_on="human",
        )
        return [messages[int(message.id)] for message in kept]

    def filled(messages):
        return [message | {"content": message.get("content") or ""} for message in messages]

    return lambda messages: count_tokens_approximately(filled(messages)), trim


def litellm():
    from litellm.utils import token_counter, trim_messages

    def trim(messages, budget):
        return trim_messages(messages, model="gpt-4o", max_tokens=budget)

    return lambda messages: token_counter(model="gpt-4o", messages=messages), trim


TOOLS = {"majordomus": ours, "LangChain": langchain, "LiteLLM": litellm}


def pairs_hold(messages):
    waiting = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in waiting:
                return False
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return False
        else:
            waiting = [call["id"] for call in message.get("tool_calls") or []]
    return not waiting


def is_json(text):
    try:
        json.loads(text)
    except (TypeError, ValueError):
        return False
    return True


def spoils_json(before, after):
    """Whether a changed result is not JSON, though each one with its id was."""
    for message in after:
        if message["role"] == "tool" and message not in before:
            sources = [m for m in before if m.get("tool_call_id") == message["tool_call_id"]]
            if all(is_json(m["content"]) for m in sources) and not is_json(message["content"]):
                return True
    return False


def latest_user(messages):
    return users(messages)[-1:]


def budget_of(messages, share, count):
    system = count([message for message in messages if message["role"] == "system"])
    return system + int((count(messages) - system) * share)


def users(messages):
    return [message for message in messages if message["role"] == "user"]


def users_kept(before, after):
    left = users(after)
    for message in users(before):
        if message in left:
            left.remove(message)
    return len(users(after)) - len(left)


def identifiers(messages):
    text = " ".join(texts_of(messages)).replace("\\n", " ").replace("\\t", " ")
    return {word for word in set(WORD.findall(text)) if IDENTIFIER.search(word)}


def next_identifiers(history, answer):
    """What the real next answer took from the history: from beyond the system prompt."""
    system = [message for message in history if message["role"] == "system"]
    return identifiers([answer]) & (identifiers(history) - identifiers(system))


def replay(messages, count, trim, tally):
    """Judge each step above the 50% budget, against the output before and the answer after."""
    budget = budget_of(messages, 0.5, count)
    roles = [message["role"] for message in messages] + [None]
    previous = None
    for end in range(1, len(roles)):
        if roles[end - 1] == "user" or roles[end - 1] == "tool" != roles[end]:
            history = messages[:end]
            output = trim(history, budget) or []
            if count(history) > budget:
                # An output that has lost the newest message is unchanged, but of no use.
                grew = bool(previous) and len(output) > len(previous)
                tally["stable steps"].append(grew and output[: len(previous)] == previous)
            # Every step counts here, so that all tools are asked for the same identifiers.
            if roles[end] == "assistant":
                in_view = identifiers(output)
                found = [word in in_view for word in next_identifiers(history, messages[end])]
                is_within = not output or count(output) <= budget
                tally["identifiers in view"] += found
                tally["the same, within the budget"] += [each and is_within for each in found]
            previous = output


def judge(name, conversations):
    count, trim = TOOLS[name]()
    faults = dict.fromkeys(FAULTS, 0)
    used, tally = [], defaultdict(list)
    for messages in conversations:
        replay(messages, count, trim, tally)
        for share in SHARES:
            budget = budget_of(messages, share, count)
            output = trim(messages, budget)
            said, kept = len(users(messages)), users_kept(messages, output or [])
            found = [True] * kept + [False] * (said - kept)
            tally["user messages kept"] += found
            if 3 * count(users(messages)) < budget - budget_of(messages, 0, count):
                tally["the same, where they take under a third"] += found
            if output is None:
                faults["refused"] += 1
                continue
            used.append(count(output) / budget)
            faults["over budget"] += used[-1] > 1
            faults["latest user message altered"] += latest_user(output) != latest_user(messages)
            faults["pair broken"] += not pairs_hold(output)
            faults["JSON spoiled"] += spoils_json(messages, output)
    shares = {row: f"{mean(tally[row] or [0]):.1%} of {len(tally[row]):,}" for row in TALLIES}
    return faults | {"budget used": f"{mean(min(share, 1) for share in used):.0%}"} | shares


def texts_of(messages):
    for message in messages:
        content = message.get("content") or ""
        yield content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
        yield from (call["function"]["arguments"] for call in message.get("tool_calls") or [])


def huge_results():
    """Results of about a megabyte, of the kinds that cost the most to cut."""
    numbers = range(16_000)
    log = [f"2026-01-05 10:{n % 60:02} INFO worker {n % 7} handled request {n}" for n in numbers]
    rows = [{"id": n, "level": "INFO", "text": f"handled request {n}", "ms": 1.5} for n in numbers]
    failed = [row | {"level": "ERROR"} for row in rows]
    yield "a log", "\n".join(log)
    yield "a log of errors", "\n".join(log).replace("INFO", "ERROR")
    yield "JSON rows", json.dumps(rows)
    yield "JSON rows, all errors", json.dumps(failed)
    yield "JSON rows in an object, indented", json.dumps({"data": {"rows": rows}}, indent=2)
    yield "a JSON object", json.dumps({f"key{row['id']}": row for row in rows})
    yield "a log in a JSON string", json.dumps({"exit": 1, "stdout": "\n".join(log)})
    yield "source", Path(argparse.__file__).read_text() * 10


def timed_conversations(largest):
    yield "the largest conversation", largest
    longer = [
        message | {"content": f"{round}: {message['content']}"}
        if message["role"] == "tool"
        else message
        for round in range(10)
        for message in largest[1:]
    ]
    yield "ten times that", largest[:1] + longer
    call = {"id": "c", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    asking = [{"role": "user", "content": "Why?"}, {"role": "assistant", "tool_calls": [call]}]
    for name, text in huge_results():
        yield (
            f"one result: {name}",
            [*asking, {"role": "tool", "tool_call_id": "c", "content": text}],
        )


def print_costs(largest):
    """The least processor time of several rounds, in counts of every text."""
    from majordomus.text import count_tokens

    count, trim = ours()
    shares = (0.02, *SHARES, 1)
    heads = " | ".join(f"{share:.0%}" for share in shares)
    print(f"| Conversation | Tokens | One count | {heads} |\n{'|---' * (3 + len(shares))}|")
    for name, messages in timed_conversations(largest):
        texts, ratios = list(texts_of(messages)), []
        for share in shares:
            budget = budget_of(messages, share, count)
            plain = fit = float("inf")
            for _ in range(5):
                start = time.process_time()
                sum(map(count_tokens, texts))
                middle = time.process_time()
                trim(messages, budget)
                plain, fit = min(plain, middle - start), min(fit, time.process_time() - middle)
            ratios.append(f"{fit / plain:.1f}")
        print(f"| {name} | {count(messages):,} | {plain * 1000:.0f} ms | {' | '.join(ratios)} |")


def load(path):
    if path.is_file():
        return [run["traj"] for run in json.loads(path.read_bytes())]
    return [json.loads(file.read_bytes()) for file in sorted(path.glob("*.json"))]


def run_peer(name, folder):
    python = PEERS / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    install = [python, "-m", "pip", "install", "-q", "--disable-pip-version-check", *PACKAGES]
    subprocess.run(install, check=True)
    command = [python, "-P", __file__, folder, "--judge", name]
    done = subprocess.run(command, env=os.environ | OFFLINE, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="a folder of conversations, as JSON files")
    parser.add_argument("--judge", choices=TOOLS, help=argparse.SUPPRESS)
    parser.add_argument("--costs", action="store_true", help="time fit, and compare nothing")
    options = parser.parse_args()
    conversations = load(options.folder)
    if not conversations:
        parser.error(f"{options.folder} holds no .json file")
    if options.costs:
        print_costs(max(conversations, key=lambda messages: len(json.dumps(messages))))
        return
    if options.judge:
        print(json.dumps(judge(options.judge, conversations)))
        return
    results = {"majordomus": judge("majordomus", conversations)}
    results |= {name: run_peer(name, options.folder) for name in ("LangChain", "LiteLLM")}
    print(f"| {len(conversations) * len(SHARES)} runs | {' | '.join(results)} |\n|---|---|---|---|")
    for row in results["majordomus"]:
        print(f"| {row} | {' | '.join(str(result[row]) for result in results.values())} |")


if __name__ == "__main__":
    main()
