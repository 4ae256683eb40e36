"""Counting and scanning the selected files, on every core and through the cache."""
