"""Thresholds as the CLI shows them."""

from .threshold_types import ModelThresholds, Threshold


def render_threshold(result: Threshold) -> str:
    sources = result.sources
    rows = [
        ("mode", f"{result.mode.value} ({sources.mode.value})"),
        ("percentage", f"{result.percentage} ({sources.percentage.value})"),
        ("window", f"{result.context_tokens:,} ({sources.context_tokens.value})"),
    ]
    if sources.max_output_tokens:
        output = f"{result.max_output_tokens:,} ({sources.max_output_tokens.value})"
        rows.append(("output limit", output))
    if result.max_input_tokens:
        rows.append(("input limit", f"{result.max_input_tokens:,} (catalogue)"))
    rows.append(("threshold", f"{result.effective_threshold:.4g}"))
    if result.fallback_reason:
        rows.append(("fallback", f"the percentage: {result.fallback_reason.value}"))
    lines = [f"  {label:<13}{value}" for label, value in rows]
    return "\n".join([f"Compress above {result.trigger_tokens:,} tokens.", *lines])


def render_models(result: ModelThresholds) -> str:
    if not result.models:
        return result.notice or ""
    width = max(len("model"), *(len(entry.model or "") for entry in result.models))
    lines = [f"{'model':<{width}}  {'trigger':>9}  {'window':>9}  mode"]
    for entry in result.models:
        note = f" ({entry.fallback_reason.value})" if entry.fallback_reason else ""
        sizes = f"{entry.trigger_tokens:>9,}  {entry.context_tokens:>9,}"
        lines.append(f"{entry.model:<{width}}  {sizes}  {entry.mode.value}{note}")
    return "\n".join([*lines, result.notice] if result.notice else lines)
