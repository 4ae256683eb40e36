"""What is derived from a registry for people to read: descriptions, the benchmark matrix."""
