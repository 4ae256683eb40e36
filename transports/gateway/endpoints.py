"""The gateway's routes."""

from urllib.parse import quote, unquote

from majordomus import InvalidInput, Registry, RegistryError

from ..web.endpoint import Endpoint, Site, WebRequest, WebResponse
from .answers import relay
from .errors import error_response
from .requests import RequestRewriter
from .upstream import Upstream


def endpoints(site: Site) -> list[Endpoint]:
    runtime = site.registry.runtime
    rewriter, upstream = RequestRewriter(site.registry), Upstream(runtime)
    site.closing.push_async_callback(upstream.aclose)

    async def complete(request: WebRequest) -> WebResponse:
        outgoing = await rewriter.rewrite(request)
        opening = upstream.open(request, "/chat/completions", outgoing.body)
        return await relay(upstream, opening, outgoing.wants_stream, outgoing.meta)

    # Not every client escapes the slash in `owner/name`, so an id is all the rest of the path.
    async def show_models(request: WebRequest, id: str = "") -> WebResponse:
        await runtime.admit(request.user, rewriter.capability.id)
        return await relay(upstream, upstream.open(request, _models_path(id)))

    return [
        Endpoint("POST", "/v1/chat/completions", complete, fail=error_response),
        Endpoint("GET", "/v1/models", show_models, fail=error_response),
        Endpoint("GET", "/v1/models/{id:path}", show_models, fail=error_response),
    ]


def setting_faults(registry: Registry) -> list[str]:
    try:
        RequestRewriter(registry)
    except RegistryError as error:
        return list(error.faults)
    return []


def _models_path(id: str) -> str:
    """The id is still escaped. Dots would lead the operator's key to another route."""
    if {".", ".."} & set(unquote(id).replace("\\", "/").split("/")):
        raise InvalidInput("that is no model's id", remedy="take one from GET /v1/models")
    return "/models" + quote(id, safe="/%:@", encoding="latin-1")
