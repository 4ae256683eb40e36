"""What `Registry.remote` calls through: a server's own routes, on httpx."""
