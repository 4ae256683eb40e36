"""A small shop: its data, its service, and the same service in FastAPI."""
