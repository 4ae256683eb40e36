"""The public files, which hold nothing of the registry, and what those ask the server for."""

from ..web.endpoint import Endpoint, Site
from .data import data_endpoints
from .files import file_endpoints
from .long_queries import long_query_endpoint


def endpoints(site: Site) -> list[Endpoint]:
    registry = site.registry
    found = [*data_endpoints(registry), long_query_endpoint(registry), *file_endpoints()]
    if registry.runtime.settings["auth"].oidc:
        from .single_sign_on import SingleSignOn

        found += SingleSignOn(registry).endpoints()
    return found
