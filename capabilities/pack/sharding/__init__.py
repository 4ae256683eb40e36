"""Cutting the counted files into shards, with their index, within the limits."""
