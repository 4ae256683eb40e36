"""What pyproject.toml cannot say: how four folders and a registry file become one package."""

import shutil
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

CORE = "majordomus"
OUTER = ("capabilities", "transports", "benchmarks")


class Build(build_py):
    def find_package_modules(self, package, package_dir):
        modules = super().find_package_modules(package, package_dir)
        return [entry for entry in modules if not entry[1].startswith(("test_", "conftest"))]

    def run(self):
        if self.editable_mode:
            self.show_to_type_checkers()
            return
        built = Path(self.build_lib, CORE)
        # What an earlier build left here would be shipped, though its source may be gone.
        shutil.rmtree(built, ignore_errors=True)
        super().run()
        self.copy_file("registry.yaml", str(built))

    def show_to_type_checkers(self):
        try:
            folders = link_as_stubs(Path("build", "typing").resolve())
        except OSError as error:
            self.warn(f"type checkers will not find this install, which needs symlinks: {error}")
            return
        site_packages = self.get_finalized_command("install").install_lib
        lines = "".join(f"{folder}\n" for folder in folders)
        Path(site_packages, f"{CORE}-typing.pth").write_text(lines, encoding="utf-8")


def link_as_stubs(home):
    """Link the sources under the name of a stub package, and give the folders to search.

    An editable install imports through a hook, which no type checker runs. Checkers do look for
    `majordomus-stubs` on the path, and Python cannot import that name. Whole folders are linked,
    so that new files are seen. That takes two search folders, which the checkers merge: one for
    the core, and one for the packages that belong inside it.
    """
    shutil.rmtree(home, ignore_errors=True)
    core, outer = (home / part / f"{CORE}-stubs" for part in ("core", "outer"))
    links = {core: Path(CORE), **{outer / name: Path(name) for name in OUTER}}
    # mypy needs this name to take it for a stub package, and pyright to look inside it.
    links[outer / "__init__.pyi"] = Path(CORE, "__init__.py")
    for link, source in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source.resolve(), target_is_directory=source.is_dir())
    return [core.parent, outer.parent]


packages = []
for folder, package in [(CORE, CORE), *((name, f"{CORE}.{name}") for name in OUTER)]:
    below = find_packages(folder, exclude=["peers*"])
    packages += [package, *(f"{package}.{name}" for name in below)]

setup(packages=packages, cmdclass={"build_py": Build})
