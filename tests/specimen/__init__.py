"""A user's registry whose capabilities each provoke one behaviour of the core."""

from pathlib import Path

REGISTRY = Path(__file__).with_name("registry.yaml")
