"""Fuzzers for the parsers that classmark has of its own. Run `python -m fuzz --help`."""
