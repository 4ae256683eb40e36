import pytest

SHOP = '''
import msgspec

from majordomus import Module

shop = Module("shop")


class Item(msgspec.Struct):
    name: str


@shop.query(http=True, cli=True, mcp=True, cases={"tea": Item("tea")})
def find(request: Item) -> Item:
    """Find an item."""
    return request
'''


@pytest.fixture
def project(tmp_path):
    """A user's project with one capability, `shop.find`."""
    (tmp_path / "shop.py").write_text(SHOP)
    (tmp_path / "registry.yaml").write_text("version: 1\nname: demo\nmodules: [shop]\n")
    return tmp_path


@pytest.fixture
def extend(project):
    def append(source):
        with (project / "shop.py").open("a") as file:
            file.write(source)

    return append
