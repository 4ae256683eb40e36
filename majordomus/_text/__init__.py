"""Text for a model: counting its tokens, and cutting it with a record of each cut."""
