"""The public files, which hold nothing of the registry, and the data that they ask for."""

from ..web.endpoint import Endpoint, Site
from .data import data_endpoints
from .files import file_endpoints


def endpoints(site: Site) -> list[Endpoint]:
    return [*data_endpoints(site.registry), *file_endpoints()]
