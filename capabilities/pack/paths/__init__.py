"""Paths: how they are shown, and which patterns and git attributes match them."""
