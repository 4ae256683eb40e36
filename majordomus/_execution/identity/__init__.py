"""Whose token it is, where that takes more than a look-up. Only a server loads these."""
