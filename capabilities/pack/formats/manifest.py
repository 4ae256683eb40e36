"""`pack.json`: what a written pack must be, so that it can be checked with no repository."""

import hashlib

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ..outputs import ShardLimits

MANIFEST_FILE = "pack.json"
FORMAT = "majordomus-pack"
VERSION = 1


class WrittenFile(Struct):
    file: str
    bytes: int
    tokens: int
    sha256: str


class CarriedFile(Struct):
    path: str
    shard: str
    bytes: int
    sha256: str


class WaivedLeak(Struct, frozen=True):
    path: str
    rule: str


class ForbiddenPaths(Struct):
    """What the profile let no pack carry."""

    artifact_paths: list[str]
    binary_extensions: list[str]


class Manifest(Struct, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    # Of this file, with this value empty. It shows damage; it is no signature.
    sha256: str = ""
    profile: str
    commit: str | None
    merge_base: str | None
    diff: str | None
    tokenizer: str
    limits: ShardLimits
    forbidden: ForbiddenPaths
    waivers: list[WaivedLeak]
    written: list[WrittenFile]
    carried: list[CarriedFile]


class _ManifestHeader(Struct):
    format: str
    version: int


class BadManifest(Exception):
    def __init__(self, problem: str, remedy: str = "Build the pack again.") -> None:
        super().__init__(f"{MANIFEST_FILE} {problem}")
        self.remedy = remedy


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def encode_manifest(manifest: Manifest) -> bytes:
    """The one way to write this manifest: a file that differs from it was changed."""
    checksum = sha256(_encode(replace(manifest, sha256="")))
    return _encode(replace(manifest, sha256=checksum))


def decode_manifest(data: bytes) -> Manifest:
    try:
        label = msgspec.json.decode(data, type=_ManifestHeader)
        if label.format != FORMAT:
            raise BadManifest("is not the manifest of a pack")
        if label.version > VERSION:
            problem = f"has version {label.version}, and this majordomus reads {VERSION}"
            raise BadManifest(problem, "Upgrade majordomus.")
        return msgspec.json.decode(data, type=Manifest)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadManifest(f"cannot be read: {error}") from None


def _encode(manifest: Manifest) -> bytes:
    return msgspec.json.format(msgspec.json.encode(manifest), indent=1) + b"\n"
