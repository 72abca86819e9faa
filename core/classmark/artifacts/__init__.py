"""A version as files: its manifest, its arrays and its card."""
