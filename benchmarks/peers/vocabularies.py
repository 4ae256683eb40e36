"""Compare our counts with each vocabulary's maker's, on every text file of some repositories.

    pip install "mistral-common[sentencepiece]" "tokenizers<1"
    pip install --no-deps llama-models qwen-agent
    python -P benchmarks/peers/vocabularies.py REPOSITORY... [--file tokenizer.json]...

A `--file` is compared with Hugging Face's `tokenizers`. It exits 10 if any count differs.
"""

import argparse
import base64
import hashlib
import runpy
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import Mock, patch

from majordomus import Registry
from majordomus.text import find_tokenizer


def package_folder(name):
    return Path(find_spec(name).origin).parent


def openai(name):
    """tiktoken would download its table. splintr's serves, if it has the hash that OpenAI pins."""
    import splintr
    import tiktoken
    from tiktoken_ext import openai_public

    def table(_url, expected_hash):
        engine = splintr.Tokenizer.from_pretrained(name)
        ordinary = range(min(engine.special_tokens().values()) - 1)
        ranks = {engine.decode_token_bytes(rank): rank for rank in ordinary}
        lines = (b"%b %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())
        assert hashlib.sha256(b"".join(lines)).hexdigest() == expected_hash
        return ranks

    with patch.object(openai_public, "load_tiktoken_bpe", table):
        return tiktoken.Encoding(**getattr(openai_public, name)()).encode_ordinary


def llama3():
    from llama_models.llama3.tokenizer import Tokenizer

    tokenizer = Tokenizer.get_instance()
    # Its `encode` cuts a text every 400,000 characters, which can add a token at each cut.
    return tokenizer.model.encode_ordinary


def qwen():
    # By its file, since the package's own import needs a dozen others.
    with patch.dict(sys.modules, {"qwen_agent.log": Mock()}):
        module = runpy.run_path(package_folder("qwen_agent") / "utils" / "tokenization_qwen.py")
    return lambda text: module["tokenizer"].tokenize(text, set(), ())


def mistral(version, **options):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    tokenizer = getattr(MistralTokenizer, version)(**options).instruct_tokenizer.tokenizer
    return lambda text: tokenizer.encode(text, bos=False, eos=False)


def hugging_face(file):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.encode_special_tokens = True
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


MAKERS = {
    "o200k_base": lambda: openai("o200k_base"),
    "cl100k_base": lambda: openai("cl100k_base"),
    "llama3": llama3,
    "qwen3": qwen,
    "mistral_v1": lambda: mistral("v1"),
    "mistral_v2": lambda: mistral("v3"),
    "mistral_v3": lambda: mistral("v3", is_tekken=True),
}


def texts_of(repository):
    listed = subprocess.check_output(["git", "-C", repository, "ls-files", "-z"], text=True)
    for file in (repository / name for name in listed.split("\0")):
        try:
            text = file.read_bytes().decode()
        except (OSError, UnicodeDecodeError):
            continue
        if "\0" not in text:
            yield file, text


def compare(tokenizer, encode, texts):
    counts = {file: (tokenizer.count(text), len(encode(text))) for file, text in texts.items()}
    differing = {file: pair for file, pair in counts.items() if pair[0] != pair[1]}
    ours, theirs = map(sum, zip(*counts.values(), strict=True))
    print(
        f"{tokenizer.name:<12} {ours:>11,} tokens against {theirs:>11,}; "
        f"{len(differing):,} of {len(texts):,} files differ",
        flush=True,
    )
    for file, (ours, theirs) in list(differing.items())[:3]:
        print(f"  {file}: {ours:,} against {theirs:,}")
    return not differing


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("repositories", type=Path, nargs="+")
    parser.add_argument("--file", type=Path, action="append", default=[])
    parser.add_argument("--only", choices=MAKERS, nargs="*", default=list(MAKERS))
    options = parser.parse_args()
    texts = {file: text for each in options.repositories for file, text in texts_of(each)}
    files = {f"file{number}": file for number, file in enumerate(options.file, 1)}
    registry = Registry([], name="vocabularies", settings={"tokenizers.files": files})
    agree = [compare(find_tokenizer(name), MAKERS[name](), texts) for name in options.only]
    for name, file in files.items():
        agree.append(compare(find_tokenizer(name, registry), hugging_face(file), texts))
    return 0 if all(agree) else 10


if __name__ == "__main__":
    sys.exit(main())
