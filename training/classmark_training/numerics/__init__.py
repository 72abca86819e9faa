"""Solvers and linear algebra, which know nothing of texts."""
