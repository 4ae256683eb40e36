"""The shop's FastAPI twin, mounted by its document, beside a second one that is called directly."""

import json
from base64 import b64encode
from contextlib import ExitStack

import httpx2
import pytest

from majordomus import CapabilityError, File, Registry

from ..serving import running

LAMP = {"name": "lämp & co", "cents": 1250}
DESK = {"name": "desk", "cents": 9900}
CODES = {403: "forbidden", 404: "not_found", 409: "conflict", 422: "invalid_input"}
# A method, a route, the parameters, the body, and the status that the twin gives.
REQUESTS = [
    ("POST", "/items", {}, LAMP, 201),
    ("POST", "/items", {}, DESK, 201),
    ("POST", "/items", {}, LAMP, 409),
    ("POST", "/items", {}, {"name": "", "cents": -1}, 422),
    ("GET", "/items", {}, {}, 200),
    ("GET", "/items", {"limit": 1}, {}, 200),
    ("GET", "/items", {"after": 1}, {}, 200),
    ("GET", "/items", {"limit": 101}, {}, 422),
    ("PUT", "/items/{id}", {"id": 1}, LAMP | {"cents": 900}, 200),
    ("GET", "/items/{id}", {"id": 1}, {}, 200),
    ("DELETE", "/items/{id}", {"id": 1}, {}, 204),
    ("GET", "/items/{id}", {"id": 1}, {}, 404),
]


@pytest.fixture
def twins(service, tmp_path, monkeypatch):
    """A client of one, and a registry that mounts the other. Each has a database of its own."""
    from shop.with_fastapi import app

    with ExitStack() as stack:

        def start(name):
            monkeypatch.setenv("SHOP_ITEMS_DATABASE", str(tmp_path / name))
            url = stack.enter_context(running(app))
            return url, httpx2.post(f"{url}/users", json={"name": "alice"}).json()["token"]

        url, token = start("direct.db")
        http = httpx2.Client(base_url=url, headers={"authorization": f"Bearer {token}"})
        url, token = start("mounted.db")
        monkeypatch.setenv("TWIN_TOKEN", token)
        routes = {f"{method} {route}" for method, route, *_ in REQUESTS}
        routes |= {"PUT /photos/{id}", "GET /photos/{id}"}
        names = {each: name_of(*each.split()) for each in routes}
        mount = {"openapi": f"{url}/openapi.json", "token_env": "TWIN_TOKEN", "rename": names}
        file = tmp_path / "registry.yaml"
        file.write_text(json.dumps({"version": 1, "name": "team", "mounts": {"twin": mount}}))
        yield stack.enter_context(http), stack.enter_context(Registry.load(file))


def name_of(method, route):
    return method.lower() + route.replace("/{id}", "_by_id").replace("/", "_")


def test_each_result_and_each_error_is_that_of_the_direct_call(twins):
    http, registry = twins
    for method, route, parameters, body, status in REQUESTS:
        query = {} if "{" in route else parameters
        direct = http.request(method, route.format(**parameters), params=query, json=body or None)
        assert direct.status_code == status
        try:
            mounted = registry.call(f"twin.{name_of(method, route)}", parameters | body)
        except CapabilityError as error:
            mounted = error.code
        assert mounted == (CODES.get(status) or json.loads(direct.content or "null"))


def test_a_photo_goes_up_and_comes_down_as_it_does_directly(twins):
    http, registry = twins
    photo = File("Lämpchen.png", "image/png", bytes(range(256)))
    http.post("/items", json=LAMP)
    http.put("/photos/1", files={"photo": (photo.name, photo.data, photo.media_type)})
    registry.call("twin.post_items", LAMP)
    registry.call("twin.put_photos_by_id", {"id": 1, "photo": photo})
    assert http.get("/photos/1").content == photo.data
    assert registry.call("twin.get_photos_by_id", {"id": 1}) == {
        "name": photo.name,
        "media_type": photo.media_type,
        "data": b64encode(photo.data).decode(),
    }
