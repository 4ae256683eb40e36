"""Signing in at a real OpenID provider."""

from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import parse_qs, urlsplit

import flask
import httpx
import pytest
from authlib.jose import RSAKey

from majordomus import Registry

from ...serving import running
from ..identity.issuer import AUDIENCE, Issuer, new_key
from .shop import shop
from .visiting import visiting

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture(scope="module")
def issuer():
    """The provider itself checks no PKCE, so its `forms` are kept for the tests to check."""
    provider = Issuer(new_key())
    provider.forms, provider.registers = {}, True
    own_key = RSAKey.import_key(provider.key.as_dict(private=True))

    @provider._app.before_request
    def watch():
        # It signs an ID token only with a key of its own library.
        if flask.request.path == "/oauth2/token":
            flask.g.oidc_provider_mock_storage.jwk = own_key
        provider.forms[flask.request.path] = flask.request.values.to_dict()
        if flask.request.path == "/oauth2/clients" and not provider.registers:
            return {"error": "access_denied"}, 403
        return None

    with pytest.MonkeyPatch.context() as patch, provider:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        yield provider


def service(issuer, **more):
    oidc = {"issuer": issuer.url, "audience": AUDIENCE, "capabilities": ["shop.*"], **more}
    return running(Registry([shop], settings={"auth.oidc": oidc}).asgi())


def answer_at_issuer(visit, issuer, **form):
    """The provider's page loads a style sheet from elsewhere, so only its form is sent."""

    def submit(route):
        location = httpx.post(route.request.url, data=form).headers["location"]
        route.fulfill(status=302, headers={"location": location})

    visit.other_servers = [issuer.url]
    visit.page.route(f"{issuer.url}/oauth2/authorize?*", submit, times=1)
    visit.press(f"Continue at {urlsplit(issuer.url).netloc}")


def test_a_person_signs_in_at_the_issuer_and_returns_to_the_same_page(tab, issuer, screen_width):
    with service(issuer) as url, visiting(tab, url, screen_width) as visit:
        visit.expected_statuses = {401}
        visit.go("/#/capabilities/shop.echo")
        answer_at_issuer(visit, issuer, action="deny")
        expect(visit.page.get_by_role("alert")).to_contain_text("The issuer did not sign you in")
        assert visit.fits_the_screen()

        answer_at_issuer(visit, issuer, sub="ada")
        visit.press("plain")
        assert visit.run()["name"] == "Ada"
        assert visit.page.url == f"{url}/#/capabilities/shop.echo"
        sign_out = visit.page.get_by_role("button", name="Sign out")
        expect(sign_out).to_have_attribute("title", "Signed in as ada")
        digest = sha256(issuer.forms["/oauth2/token"]["code_verifier"].encode()).digest()
        challenge = urlsafe_b64encode(digest).decode().rstrip("=")
        assert issuer.forms["/oauth2/authorize"]["code_challenge"] == challenge

        sign_out.click()
        expect(visit.field("Token")).to_be_visible()
        visit.go("/?code=abc&state=from-another-tab")
        expect(visit.page.get_by_role("alert")).to_contain_text("did not begin that sign-in")


def test_without_a_client_the_page_says_so_and_takes_a_pasted_token(tab, issuer, monkeypatch):
    monkeypatch.setattr(issuer, "registers", False)
    with service(issuer) as url, visiting(tab, url) as visit:
        visit.expected_statuses = {401, 422}
        visit.go("/")
        visit.page.get_by_role("button", name="Continue at").click()
        expect(visit.page.get_by_role("alert")).to_contain_text("set auth.oidc.client_id")
        visit.field("Token").fill(issuer.token(exp=1))
        visit.press("Sign in")
        expect(visit.page.get_by_role("alert")).to_contain_text("it has expired")
        visit.field("Token").fill(issuer.token())
        visit.press("Sign in")
        expect(visit.page.locator(".entry").first).to_contain_text("shop.echo")


def test_a_known_client_is_used_and_a_code_returns_only_to_this_server(issuer, monkeypatch):
    monkeypatch.setattr(issuer, "registers", False)
    # As it comes, the provider has no public clients.
    methods = "oidc_provider_mock._app.AuthorizationCodeGrant.TOKEN_ENDPOINT_AUTH_METHODS"
    monkeypatch.setattr(methods, ["none"])
    with service(issuer, client_id="cockpit") as url, httpx.Client(base_url=url) as client:
        step = {"redirect_uri": f"{url}/"}
        begun = client.post("/cockpit/sign-in/begin", json=step).json()
        query = parse_qs(urlsplit(begun["url"]).query)
        assert (query["client_id"], query["code_challenge_method"]) == (["cockpit"], ["S256"])

        back = httpx.post(begun["url"], data={"sub": "bo"}).headers["location"]
        step |= begun | {"code": parse_qs(urlsplit(back).query)["code"][0]}
        token = client.post("/cockpit/sign-in/end", json=step).json()["token"]
        catalog = client.get("/cockpit/catalog.json", headers={"authorization": f"Bearer {token}"})
        assert catalog.json()["caller"] == "bo"
        again = client.post("/cockpit/sign-in/end", json=step)
        assert (again.status_code, step["code"] in again.text) == (422, False)

        for other in (f"{issuer.url}/", f"{url}@localhost/", f"{url}/?next=", "javascript:1"):
            refused = client.post("/cockpit/sign-in/begin", json={"redirect_uri": other})
            assert refused.json()["field"] == "redirect_uri"
        assert client.post("/cockpit/sign-in/begin", json=[]).status_code == 400
