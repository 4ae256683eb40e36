"""Parity: generate inputs, ask every transport, compare, and shrink what differs."""
