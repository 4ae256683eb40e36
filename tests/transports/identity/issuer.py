"""A real OpenID provider on loopback, set up to issue its access tokens as JWTs."""

import threading
import time
import uuid

import flask
import oidc_provider_mock
from joserfc import jwt
from joserfc.jwk import RSAKey
from werkzeug.serving import make_server

AUDIENCE = "api://desk"


def new_key():
    return RSAKey.generate_key(2048, auto_kid=True)


class Issuer:
    """`requests` are the paths that it was asked for. Setting `key` rotates its key."""

    def __init__(self, key):
        self.key, self.requests, self.port = key, [], 0
        self.answering = threading.Event()
        self.answering.set()
        self._app = app = flask.Flask("oidc_provider_mock")
        app.config["OAUTH2_ACCESS_TOKEN_GENERATOR"] = self._access_token
        oidc_provider_mock.init_app(app)
        app.before_request(self._before_request)

    def _before_request(self):
        self.requests.append(flask.request.path)
        self.answering.wait(20)
        flask.g.oidc_provider_mock_storage.jwk = self.key

    def _access_token(self, client, grant_type, user, scope, **_):
        self.resource = flask.request.form.get("resource")
        return self.token(user.sub, scope=scope)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def token(self, sub="ada", key=None, header=None, **claims):
        """A claim that is None is left out."""
        now, key = int(time.time()), key or self.key
        usual = {"iss": self.url, "aud": AUDIENCE, "exp": now + 600, "iat": now}
        given = usual | {"sub": sub, "jti": uuid.uuid4().hex} | claims
        header = {"alg": "RS256", "kid": key.kid} if header is None else header
        present = {name: value for name, value in given.items() if value is not None}
        return jwt.encode(header, present, key, algorithms=[header["alg"]])

    def start(self):
        self._server = make_server("127.0.0.1", self.port, self._app, threaded=True)
        self.port = self._server.port
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
