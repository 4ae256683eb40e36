"""The definitions of a file, by its syntax or its headings, and its passages."""
