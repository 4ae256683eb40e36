"""Benchmarks of every capability on every transport that it declares."""
from majordomus import Module

bench = Module("bench")
