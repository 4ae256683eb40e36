"""Counting tokens: the vocabularies, the engines, and long texts in bounded memory."""
