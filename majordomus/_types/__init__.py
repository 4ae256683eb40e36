"""What a declared type means on the wire: its codec, with its shape, checks and schema."""
