"""Reading a conversation: its messages, their tokens, and its steps."""
