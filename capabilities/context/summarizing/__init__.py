"""Summaries of dropped messages, written by the operator's model."""
