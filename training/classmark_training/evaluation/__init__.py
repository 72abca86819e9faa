"""Scores, compares and validates models on labelled rows."""
