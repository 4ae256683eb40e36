"""A mounted MCP server: a child process, or a URL."""
