"""Cutting text and JSON down to a size, with a record of every cut."""
