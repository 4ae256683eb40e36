"""Compare `context.fit` with LangChain's and LiteLLM's `trim_messages`.

    python benchmarks/peers/context.py FOLDER

FOLDER holds conversations, each a JSON list of OpenAI chat messages. The peers are installed in
.peers/context on the first run, and work offline. Each tool counts tokens its own way, so each
gets budgets from its own count, and is judged by it.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import mean

PEERS = Path(__file__).resolve().parents[2] / ".peers" / "context"
PACKAGES = ("langchain-core==1.9.6", "litellm==1.114.2")
# LiteLLM then reads its price list from its own package, which holds the vocabulary too.
OFFLINE = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LANGSMITH_TRACING": "false"}
SHARES = (0.25, 0.5, 0.75)
FAULTS = ("refused", "over budget", "latest user message altered", "pair broken", "JSON spoiled")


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
    return [message for message in messages if message["role"] == "user"][-1:]


def budget_of(messages, share, count):
    system = count([message for message in messages if message["role"] == "system"])
    return system + int((count(messages) - system) * share)


def stable_steps(messages, count, trim):
    """For each step above the 50% budget: does the output start with the one before?"""
    budget = budget_of(messages, 0.5, count)
    roles = [message["role"] for message in messages] + [None]
    previous = None
    for end in range(1, len(roles)):
        if roles[end - 1] == "user" or roles[end - 1] == "tool" != roles[end]:
            output = trim(messages[:end], budget) or []
            if count(messages[:end]) > budget:
                # An output that has lost the newest message is unchanged, but of no use.
                grew = bool(previous) and len(output) > len(previous)
                yield grew and output[: len(previous)] == previous
            previous = output


def judge(name, conversations):
    count, trim = TOOLS[name]()
    faults = dict.fromkeys(FAULTS, 0)
    used, stable = [], []
    for messages in conversations:
        stable += stable_steps(messages, count, trim)
        for share in SHARES:
            budget = budget_of(messages, share, count)
            output = trim(messages, budget)
            if output is None:
                faults["refused"] += 1
                continue
            used.append(count(output) / budget)
            faults["over budget"] += used[-1] > 1
            faults["latest user message altered"] += latest_user(output) != latest_user(messages)
            faults["pair broken"] += not pairs_hold(output)
            faults["JSON spoiled"] += spoils_json(messages, output)
    return faults | {
        "budget used": f"{mean(min(share, 1) for share in used):.0%}",
        "stable steps": f"{sum(stable) / max(1, len(stable)):.0%} of {len(stable)}",
    }


def texts_of(messages):
    for message in messages:
        content = message.get("content") or ""
        yield content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
        yield from (call["function"]["arguments"] for call in message.get("tool_calls") or [])


def print_costs(messages):
    """The least processor time of several rounds, against counting every text once."""
    from majordomus.text import count_tokens

    count, trim = ours()
    print("\n| Size | Budget | Plain count | fit | Ratio |\n|---|---|---|---|---|")
    for times in (1, 10):
        longer = messages[:1] + messages[1:] * times
        texts = list(texts_of(longer))
        for share in SHARES:
            budget = budget_of(longer, share, count)
            plain = fit = float("inf")
            for _ in range(15):
                start = time.process_time()
                sum(map(count_tokens, texts))
                middle = time.process_time()
                trim(longer, budget)
                plain, fit = min(plain, middle - start), min(fit, time.process_time() - middle)
            cells = f"{plain * 1000:.0f} ms | {fit * 1000:.0f} ms | {fit / plain:.2f}"
            print(f"| {count(longer):,} tokens | {share:.0%} | {cells} |")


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
    options = parser.parse_args()
    conversations = [json.loads(f.read_bytes()) for f in sorted(options.folder.glob("*.json"))]
    if not conversations:
        parser.error(f"{options.folder} holds no .json file")
    if options.judge:
        print(json.dumps(judge(options.judge, conversations)))
        return
    results = {"majordomus": judge("majordomus", conversations)}
    results |= {name: run_peer(name, options.folder) for name in ("LangChain", "LiteLLM")}
    print(f"| {len(conversations) * len(SHARES)} runs | {' | '.join(results)} |\n|---|---|---|---|")
    for row in results["majordomus"]:
        print(f"| {row} | {' | '.join(str(result[row]) for result in results.values())} |")
    print_costs(max(conversations, key=lambda messages: len(json.dumps(messages))))


if __name__ == "__main__":
    main()
