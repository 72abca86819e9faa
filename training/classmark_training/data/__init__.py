"""Reads users' files into rows, and rows into a dataset."""
