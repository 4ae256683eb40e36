"""Finding credentials and private paths in bytes."""
