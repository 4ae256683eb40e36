"""The selected files as documents, and an index of their terms that is kept by blob id."""
