"""Files and settings that people write, read by the types that they should hold."""
