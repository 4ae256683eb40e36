"""Workers as child processes, for the tests and for scripts/try-jobs."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ..serving import PROGRAM, Server, eventually


@contextmanager
def worker(*args):
    """`majordomus ARGS worker`, once it takes jobs."""
    with tempfile.TemporaryDirectory() as folder:
        log_file = Path(folder, "log")
        with log_file.open("ab") as log:
            process = subprocess.Popen([*PROGRAM, *map(str, args), "worker"], stderr=log)
        running = Server(process, log_file)
        try:

            def announced():
                assert process.poll() is None, running.log()
                return "working on the jobs" in running.log()

            eventually(announced, 60)
            yield running
        finally:
            process.kill()
            process.wait()


def runs_of(root, label):
    """The process of each run of the job with this label."""
    file = root / "runs"
    lines = [each.split(" ") for each in file.read_text().splitlines()] if file.exists() else []
    return [int(process) for name, process in lines if name == label]
