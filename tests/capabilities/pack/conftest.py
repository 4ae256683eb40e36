import os
import subprocess

import pytest

from majordomus import Registry
from majordomus.capabilities.pack import pack

# In pieces, so that this project passes its own plan.
TOKEN = "ghp" + "_" + "A1b2C3" * 6
KEY_HEADER = "-----BEGIN RSA " + "PRIVATE KEY-----"

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **dict.fromkeys(("GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"), "test"),
    **dict.fromkeys(("GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"), "test@example.com"),
}


class Repo:
    """A real repository, and the pack module on it."""

    def __init__(self, root):
        self.root = root
        self.settings = {}

    def git(self, *arguments, check=True):
        command = ["git", "-C", self.root, *arguments]
        done = subprocess.run(command, env=GIT_ENVIRONMENT, check=check, capture_output=True)
        return done.stdout.decode(errors="replace").strip()

    def init(self, *options):
        self.root.mkdir(parents=True)
        self.git("init", "-q", "-b", "main", "--template=", *options)
        return self

    def write(self, files):
        for path, content in files.items():
            file = self.root / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.encode() if isinstance(content, str) else content)
        return self

    def add(self, files):
        self.write(files).git("add", "--all", "--force")
        return self

    def commit(self, files):
        self.add(files).git("commit", "-q", "--allow-empty", "-m", "change")
        return self

    def clone(self, name, *options):
        self.git("clone", "-q", *options, self.root.as_uri(), self.root.parent / name)
        return Repo(self.root.parent / name)

    def profiles(self, text):
        file = self.root.parent / "profiles.yaml"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        self.settings["pack.profiles"] = str(file)
        return self

    def registry(self):
        return Registry([pack], name="test", root=self.root, settings=self.settings)

    def call(self, verb, **request):
        with self.registry() as registry:
            return registry.call(f"pack.{verb}", request)

    def plan(self, **request):
        return self.call("plan", **request)

    def build(self, name="out", **request):
        out = self.root.parent / name
        self.call("build", out=str(out), **request)
        return out

    def carried(self, **request):
        tree = self.call("tree", max_files=1000, **request)
        return sorted(file.path for file in tree.heaviest_files)

    def dropped(self, **request):
        return {each.path: each.reason.value for each in self.plan(**request).dropped_files}


def codes(findings):
    return [finding.code for finding in findings]


def files_of(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo").init()


@pytest.fixture(params=["sha1", "sha256"])
def any_repo(request, tmp_path):
    """libgit2 reads the first kind, and the git program the second."""
    return Repo(tmp_path / "repo").init(f"--object-format={request.param}")
