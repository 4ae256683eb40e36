"""What an image costs, by its provider's published rule."""

import base64
import binascii
import io
import re
from math import ceil, floor, sqrt

from ..formats.media import Media

# The most that GPT-4o takes for an image: eight tiles.
USUAL_IMAGE_TOKENS = 1445
_BASE_TOKENS, _TILE_TOKENS = 85, 170
# A JPEG may have a thumbnail and a colour profile before its size.
_HEADER_CHARS = (4096, 400_000)

_TILED = re.compile(r"gpt-4o|gpt-4-|gpt-4\.[15](?!-(mini|nano))|gpt-5(\.1)?(-chat|-2|$)|\bo[13]\b")
_SMALL_PATCHED = re.compile(r"gpt-(4\.1|5[.\d]*)-(mini|nano)|o4-mini|gpt-5\.[23]|codex")
_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?")
_PATCH_FACTORS = {"o4-mini": 1.72, "-mini": 1.62, "-nano": 2.46}
_EARLIER_CLAUDE = re.compile(r"claude-(3|[a-z]+-4([-.][0-6])?(?![-.]?\d(?!\d)))")


def image_tokens(image: Media, model: str) -> int | None:
    """None means that the image's size or the model's rule is not known."""
    if image.detail == "low":
        return _BASE_TOKENS
    size = _size(image) if model or image.detail == "original" else None
    if size is None:
        return None
    if "claude" in model:
        side, most = (1568, 1600) if _EARLIER_CLAUDE.search(model) else (2576, 4784)
        width, height = _within(*size, side)
        return min(most, ceil(width * height / 750))
    if _TILED.search(model):
        return _tiles(*size)
    if _SMALL_PATCHED.search(model):
        factor = next((f for name, f in _PATCH_FACTORS.items() if name in model), 1)
        return ceil(_patches(*size, side=2048, most=1536) * factor)
    found = _GPT_VERSION.search(model)
    version = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
    if image.detail == "original" or (image.detail != "high" and version >= (5, 5)):
        if version >= (5, 6):
            return ceil(size[0] / 32) * ceil(size[1] / 32)
        return _patches(*size, side=6000, most=10_000)
    return _patches(*size, side=2048, most=2500) if version >= (5, 4) else None


def _size(image: Media) -> tuple[int, int] | None:
    if not image.data:
        return None
    import imagesize

    for chars in _HEADER_CHARS:
        encoded = "".join(image.data[image.start : image.start + chars].split())
        try:
            header = base64.urlsafe_b64decode(encoded[: len(encoded) // 4 * 4])
        except (binascii.Error, ValueError):
            return None
        width, height = imagesize.get(io.BytesIO(header))
        if width > 0 and height > 0:
            return width, height
    return None


def _within(width: float, height: float, side: int) -> tuple[float, float]:
    scale = min(1, side / max(width, height))
    return width * scale, height * scale


def _tiles(width: float, height: float) -> int:
    width, height = _within(width, height, 2048)
    scale = min(1, 768 / min(width, height))
    tiles = ceil(round(width * scale) / 512) * ceil(round(height * scale) / 512)
    return _BASE_TOKENS + _TILE_TOKENS * tiles


def _patches(width: float, height: float, *, side: int, most: int) -> int:
    """Patches of 32 pixels. An image with too many shrinks until one side is whole patches."""
    across, down = (length / 32 for length in _within(width, height, side))
    if ceil(across) * ceil(down) > most:
        scale = sqrt(most / (across * down))
        across, down = across * scale, down * scale
        scale = min(max(1, floor(across)) / across, max(1, floor(down)) / down)
        across, down = round(across * scale, 6), round(down * scale, 6)
    return min(most, ceil(across) * ceil(down))
