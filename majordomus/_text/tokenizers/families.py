"""The bundled vocabularies, and the families of models that use them."""

import re

TOKENIZER = "o200k_base"

# Each pattern is looked for at the start of a word of the model's name, and the first one wins.
# A family whose vocabulary changed is matched only in the versions that are known.
_FAMILIES: dict[str, str] = {
    "deepseek_v3": r"deepseek-(?:chat|reasoner|v3|r1(?!.*(?:distill|[:-]\d\d?(?:\.5)?b)))",
    "qwen3": r"qwen-?(?:1\.5|2|3(?![.p]\d|-\d-))|qwq|distill-qwen",
    "codellama": r"code-?llama",
    "llama3": r"llama-?v?3(?!\d*b)|distill-llama",
    "llama2": r"llama-?v?2(?!\d*b)|tinyllama|vicuna",
    "mistral_v3": r"mistral-nemo|ministral|pixtral|devstral|magistral|mistral-(?:small|medium)-3",
    "mistral_v2": r"mistral-7b.*v0[.p]3|mixtral-8x22b",
    "mistral_v1": r"mistral-7b.*v0[.p][12]|mixtral-8x7b",
    "gemma2": r"gemma-?2(?!\d*b)",
    "gemma3": r"gemma-?3(?!\d*b)",
    "gemma4": r"gemma-?4(?!\d*b)",
    "glm4": r"glm-?4",
    "kimi_k2": r"kimi-k[23]",
    "phi4": r"phi-?4(?!-(?:mini|multimodal))",
    "olmo2": r"olmo-?2",
    TOKENIZER: r"(?:chat)?gpt-(?:4o|4\.[15]|5|oss)|(?<![^/])o[134](?![^-:])",
    "cl100k_base": r"gpt-(?:4|3\.?5)(?![^-:])|text-embedding-(?:3|ada-002)",
}

BUNDLED = tuple(sorted(_FAMILIES))


def tokenizer_for_model(model: str) -> str | None:
    """The name of the bundled vocabulary that a model uses, if its family is known."""
    name = re.sub("[_ ]", "-", model.lower())
    for vocabulary, pattern in _FAMILIES.items():
        if re.search(f"(?<![a-z])(?:{pattern})", name):
            return vocabulary
    return None
