"""Web pages as tokens, and the spans of them that may be the value of a field."""
