"""Where cached results, result handles, rate counts and memos live: memory, disk or Redis."""
