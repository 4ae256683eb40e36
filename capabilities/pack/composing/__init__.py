"""The text of a selection: what goes into it, how it is framed, and how it meets its budget."""
