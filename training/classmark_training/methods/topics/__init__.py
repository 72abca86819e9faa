"""Finds the topics of an unlabelled corpus, and reports on them."""
