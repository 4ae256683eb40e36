"""What a declared type means on the wire: its shape, its checks, its text form, its schema."""
