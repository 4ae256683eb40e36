"""Declare a capability once; serve it by direct call, HTTP, CLI and MCP."""

from ._call import CallContext, Caller
from ._declaration import Cache, Capability, Case, Module, Stage, Waived
from ._errors import (
    CapabilityError,
    Forbidden,
    InternalError,
    InvalidInput,
    NotFound,
    RateLimited,
    Refused,
    RegistryError,
    TooLarge,
    Unauthenticated,
    Unavailable,
)
from ._main import main
from ._marks import Header, LocalPath, Positional, Varies, Whole
from ._registry import Budgeted, Registry
from ._transport import Client, Exposure, Transport

__all__ = [
    "Budgeted",
    "Cache",
    "CallContext",
    "Caller",
    "Capability",
    "CapabilityError",
    "Case",
    "Client",
    "Exposure",
    "Forbidden",
    "Header",
    "InternalError",
    "InvalidInput",
    "LocalPath",
    "Module",
    "NotFound",
    "Positional",
    "RateLimited",
    "Refused",
    "Registry",
    "RegistryError",
    "Stage",
    "TooLarge",
    "Transport",
    "Unauthenticated",
    "Unavailable",
    "Varies",
    "Waived",
    "Whole",
    "main",
]
