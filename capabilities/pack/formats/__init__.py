"""The bytes of a pack: what counts as text, a file's block in a shard, and the manifest."""
