"""The built-in modules, one a folder."""
