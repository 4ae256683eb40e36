"""One call: who makes it, what a transport hands over, and what the handler sees."""
