"""What git's configuration on this machine says about a working tree."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from .repository import Repository

_FALSE = ("false", "no", "off", "0", "")


@dataclass(frozen=True)
class CheckoutRules:
    ignore_case: bool = False
    # Whether the file system keeps the executable bit.
    file_mode: bool = True
    # Whether it has symbolic links. If not, git checks a link out as a plain file.
    symlinks: bool = True
    # The contents of git's files outside the tree, each in rising order of strength.
    ignores: tuple[bytes, ...] = ()
    weaker_attributes: tuple[bytes, ...] = ()
    stronger_attributes: tuple[bytes, ...] = ()


def checkout_rules(repository: Repository) -> CheckoutRules:
    if not repository.git_dir.is_dir():
        return CheckoutRules()
    given = repository.configuration()

    def flag(name: str, default: bool) -> bool:
        value = given.get(name, str(default))
        return value is None or value.lower() not in _FALSE

    def users_file(name: str, default: str) -> bytes:
        folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        file = os.path.expanduser(given.get(name) or f"{folder}/git/{default}")
        return _read((repository.workdir or repository.git_dir) / file)

    # A linked working tree shares the main one's `info`.
    common = os.fsdecode(_read(repository.git_dir / "commondir")).rstrip("\r\n")
    info = repository.git_dir / common / "info"
    return CheckoutRules(
        ignore_case=flag("core.ignorecase", False),
        file_mode=flag("core.filemode", True),
        symlinks=flag("core.symlinks", True),
        ignores=(users_file("core.excludesfile", "ignore"), _read(info / "exclude")),
        weaker_attributes=(*_system_attributes(), users_file("core.attributesfile", "attributes")),
        stronger_attributes=(_read(info / "attributes"),),
    )


def _system_attributes() -> list[bytes]:
    """Git keeps them under /etc, or under the prefix at which it is installed."""
    program = shutil.which("git")
    prefixes = [Path("/"), *([Path(program).parent.parent] if program else [])]
    return [_read(prefix / "etc/gitattributes") for prefix in prefixes]


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes() if file.is_file() else b""
    except OSError:
        return b""
