"""Compiled code. Numba checks no bounds, so callers validate arrays before they get here."""
