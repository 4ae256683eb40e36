"""What a declaration records: a callable, its two codecs, and its options."""
