"""An OpenAI-compatible gateway, which `serve` answers when `gateway.upstream` is set."""
