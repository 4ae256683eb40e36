"""From a registry file or a list of modules to a checked service."""
