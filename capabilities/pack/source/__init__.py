"""Opening what a call works on: its repository, its snapshot and its profile."""
