"""The pages of other origins that may call. litestar tells the browser; the guard enforces it."""

from litestar.config.cors import CORSConfig

from .settings import HttpSettings, normal_origin

# `*` shows a page every header, but not if its request carries cookies.
_SHOWN = ("*", "content-disposition", "location", "retry-after", "www-authenticate", "x-request-id")


def cors_config(settings: HttpSettings) -> CORSConfig | None:
    origins = [normal_origin(each) for each in settings.cors_origins]
    if not origins:
        return None
    return CORSConfig(
        allow_origins=origins, allow_credentials="*" not in origins, expose_headers=list(_SHOWN)
    )
