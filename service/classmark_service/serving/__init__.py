"""Loads versions from the registry, and scores texts with them."""
