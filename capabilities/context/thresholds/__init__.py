"""How many tokens a model takes, and above how many a conversation is compressed."""
