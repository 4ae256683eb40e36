"""The cockpit: a web page generated from the registry, and Swagger UI beside it."""

from majordomus import Registry

from ..http.exchange import Endpoint
from .data import data_endpoints
from .files import file_endpoints


def endpoints(registry: Registry) -> list[Endpoint]:
    """The public files, which hold nothing of the registry, and the data that they ask for."""
    return [*data_endpoints(registry), *file_endpoints()]
