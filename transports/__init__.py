"""The transports, one a folder: each converts a protocol and does nothing else."""
