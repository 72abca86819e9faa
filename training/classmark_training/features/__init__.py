"""Turns texts into sparse features, and finds near-duplicates."""
