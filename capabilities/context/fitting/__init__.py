"""Bringing a conversation within a budget: the plan, and carrying it out."""
