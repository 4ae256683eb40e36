version: 1
name: conformance
description: What the official MCP conformance scenarios expect of a server.
modules: [scenarios, tasks]
settings:
  mcp:
    tools: ["scenarios.*", "tasks.*", results.read]
