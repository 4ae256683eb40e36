"""A JWT from the issuer that `auth.oidc` names, as a caller."""

import logging
from time import time
from typing import Any

import jwt

from ..._call.caller import Caller
from ..._config.auth import Oidc
from ..._errors import Unauthenticated, Unavailable
from .issuer_keys import ALGORITHMS, RETRY_SECONDS, IssuerKeys

# An issuer's clock may run ahead of ours, and then a new token is not valid yet.
_SKEW_SECONDS = 60
# In our own words, since PyJWT's may quote a part of the token.
_CAUSES: dict[type, str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is not valid yet",
    jwt.InvalidAudienceError: "it is for another audience",
}


class OidcVerifier:
    def __init__(self, settings: Oidc) -> None:
        self._settings = settings
        self._keys = IssuerKeys(settings)
        self._has_warned = False
        self._audiences = [*settings.audience]
        for each in settings.audience:
            # A client names the resource by a URL, to which its library may have added the slash.
            if each.startswith(("https://", "http://")) and each.rstrip("/").count("/") == 2:
                self._audiences += [each.rstrip("/"), each.rstrip("/") + "/"]

    async def __call__(self, token: str) -> Caller | None:
        """None if the token does not claim to be from this issuer."""
        try:
            unverified = jwt.decode_complete(token, options={"verify_signature": False})
        except (jwt.PyJWTError, ValueError, RecursionError):
            return None
        if (issuer := unverified["payload"].get("iss")) != self._settings.issuer:
            self._warn_of_slash(issuer)
            return None
        claims = await self._verify(token, unverified["header"])
        granted = self._settings
        return Caller(
            claims["sub"],
            capabilities=granted.capabilities,
            tags=granted.tags,
            repos=granted.repos,
            scopes=_scopes(claims),
            claims=claims,
            issuer=granted.issuer,
        )

    def _warn_of_slash(self, claimed: object) -> None:
        """Once, since anyone can send such a token."""
        ours = self._settings.issuer
        other = ours.removesuffix("/") if ours.endswith("/") else ours + "/"
        if claimed == other and not self._has_warned:
            self._has_warned = True
            logging.getLogger("majordomus").warning(
                "a token names the issuer %r, but auth.oidc.issuer is %r; "
                "they must be equal, the final slash too",
                other,
                ours,
            )

    async def _verify(self, token: str, header: dict[str, Any]) -> dict[str, Any]:
        algorithm, key_id = header.get("alg"), header.get("kid")
        if algorithm not in ALGORITHMS:
            raise self._refusal("it is not signed with a public-key algorithm")
        if claims := self._signed_claims(token, await self._keys.matching(algorithm, key_id)):
            return claims
        await self._keys.refresh()  # the issuer may have a new key
        keys = await self._keys.matching(algorithm, key_id)
        if claims := self._signed_claims(token, keys):
            return claims
        if self._keys.failure and not (keys and key_id):
            raise Unavailable(
                "the token cannot be checked, since its issuer's keys cannot be fetched",
                remedy="try again shortly; the server's log has the cause",
                data={"retry_after": RETRY_SECONDS},
            )
        raise self._refusal("no key of the issuer has signed it")

    def _signed_claims(self, token: str, keys: list[jwt.PyJWK]) -> dict[str, Any] | None:
        for key in keys:
            try:
                claims = jwt.decode(
                    token,
                    key,
                    algorithms=[key.algorithm_name],
                    audience=self._audiences,
                    issuer=self._settings.issuer,
                    leeway=_SKEW_SECONDS,
                    options={"require": ["exp", "sub"]},
                )
            except jwt.InvalidSignatureError:
                continue
            except jwt.MissingRequiredClaimError as error:
                raise self._refusal(f"it lacks the claim {error.claim}") from None
            except (jwt.PyJWTError, TypeError, OverflowError) as error:
                raise self._refusal(_CAUSES.get(type(error), "a claim is malformed")) from None
            if float(claims["exp"]) <= time():  # the leeway is not meant to lengthen its life
                raise self._refusal(_CAUSES[jwt.ExpiredSignatureError])
            if not claims["sub"] or not claims["sub"].isprintable():
                raise self._refusal("its subject is malformed")
            return claims
        return None

    def _refusal(self, cause: str) -> Unauthenticated:
        issuer, audience = self._settings.issuer, self._settings.audience[0]
        remedy = f"get an access token from {issuer} for the audience {audience}"
        return Unauthenticated(f"the token is not valid: {cause}", remedy=remedy)


def _scopes(claims: dict[str, Any]) -> tuple[str, ...]:
    """RFC 9068 names the claim `scope`; Entra and Okta name it `scp`."""
    scopes = claims.get("scope", claims.get("scp"))
    if isinstance(scopes, list):
        return tuple(each for each in scopes if isinstance(each, str))
    return tuple(scopes.split()) if isinstance(scopes, str) else ()
