"""What pyproject.toml cannot say: the packages of four folders, and the default registry file."""

from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

FOLDERS = {
    "majordomus": "majordomus",
    "capabilities": "majordomus.capabilities",
    "transports": "majordomus.transports",
    "benchmarks": "majordomus.benchmarks",
}


class BuildWithRegistry(build_py):
    def find_package_modules(self, package, package_dir):
        modules = super().find_package_modules(package, package_dir)
        return [entry for entry in modules if not entry[1].startswith(("test_", "conftest"))]

    def run(self):
        super().run()
        if not self.editable_mode:
            self.copy_file("registry.yaml", str(Path(self.build_lib, "majordomus")))


packages = list(FOLDERS.values())
for folder, package in FOLDERS.items():
    packages += [f"{package}.{name}" for name in find_packages(folder, exclude=["peers*"])]

setup(packages=packages, cmdclass={"build_py": BuildWithRegistry})
