import pytest


class Journal:
    """What the specimen's handlers noted, in whichever process they ran."""

    def __init__(self, path):
        self.path = path
        self.arguments = ("--set", f"lab.journal={path}")
        self.clear()

    def clear(self):
        self.path.write_text("")

    def events(self):
        return self.path.read_text().split()


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "journal")
