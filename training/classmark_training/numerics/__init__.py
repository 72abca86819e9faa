"""Solvers and linear algebra, independent of texts and labels."""
