"""Shortening texts, to fixed limits or to a number of tokens."""
