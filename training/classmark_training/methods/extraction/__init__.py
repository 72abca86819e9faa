"""Intimate learning: fields from web pages, from a few seed pages and many unlabelled ones."""
