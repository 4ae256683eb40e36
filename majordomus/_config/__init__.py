"""Where a registry comes from: its file, its settings, and the code that they name."""
