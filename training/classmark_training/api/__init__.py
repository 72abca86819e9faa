"""What the commands and Python's callers share, and the Python verbs built on it."""
