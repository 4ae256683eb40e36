"""The shop through a registry. Each test calls only through `sign_in`."""

import pytest

from majordomus import Conflict, File, Forbidden, InvalidInput, NotFound

LAMP = {"name": "lamp", "cents": 1250}


@pytest.fixture
def alice(sign_in):
    return sign_in("alice")


@pytest.fixture
def lamp(alice, service):
    return alice(service.add, service.NewItem(**LAMP))


def test_an_item_is_added_changed_and_removed(alice, lamp, service):
    assert lamp == service.Item(id=1, owner="alice", **LAMP)
    cheaper = alice(service.update, {"id": 1, "new": LAMP | {"cents": 900}})
    assert cheaper == alice(service.get, {"id": 1}) == lamp.model_copy(update={"cents": 900})
    assert alice(service.remove, {"id": 1}) is None
    with pytest.raises(NotFound, match="there is no item 1"):
        alice(service.get, {"id": 1})


def test_only_its_owner_changes_an_item(sign_in, lamp, service):
    bob = sign_in("bob")
    with pytest.raises(Forbidden, match="only its owner"):
        bob(service.remove, {"id": lamp.id})
    assert bob(service.get, {"id": lamp.id}) == lamp


def test_a_conflict_at_the_commit_is_the_calls_error_and_changes_nothing(alice, lamp, service):
    desk = alice(service.add, {"name": "desk", "cents": 9900})
    with pytest.raises(Conflict, match="that name is taken"):
        alice(service.update, {"id": desk.id, "new": LAMP})
    assert alice(service.browse, {}).items == [lamp, desk]


def test_pages_hold_every_item_once(alice, service):
    added = [alice(service.add, {"name": name, "cents": 1}) for name in "abc"]
    assert alice(service.browse, {"limit": 2}) == service.Page(items=added[:2], next=2)
    assert alice(service.browse, {"after": 2}) == service.Page(items=added[2:], next=None)


def test_a_photo_comes_back_equal(alice, lamp, service):
    photo = File("Lämpchen.png", "image/png", bytes(range(256)))
    alice(service.upload, {"id": lamp.id, "photo": photo})
    assert alice(service.download, {"id": lamp.id}) == photo


def test_every_wrong_field_is_named(alice, service):
    with pytest.raises(InvalidInput) as caught:
        alice(service.add, {"name": "", "cents": -1})
    assert [each["field"] for each in caught.value.data["errors"]] == ["name", "cents"]
