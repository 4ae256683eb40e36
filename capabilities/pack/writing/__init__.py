"""A pack on disk: writing it, and checking it afterwards."""
