"""Chooses rows for people to label, and checks the labels that come back."""
