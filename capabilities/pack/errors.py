"""Why nothing could be measured. `pack.plan` gives these as its `reason`; the others raise them."""

from majordomus import NotFound, Refused


class SourceNotFound(NotFound):
    """No such repository, profile, commit or blob."""


class Unusable(Refused):
    """A repository or a profile file that exists, but cannot be read as it stands."""
