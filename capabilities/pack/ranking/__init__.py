"""What matters most: to a question, to a change, or to the repository as a whole."""
