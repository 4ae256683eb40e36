from pathlib import Path

import majordomus

REGISTRY = Path(__file__).with_name("registry.yaml")


def main() -> None:
    majordomus.main(registry=REGISTRY)
