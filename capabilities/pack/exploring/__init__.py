"""Answers about a repository that write nothing: its text, matches, weights and profiles."""
