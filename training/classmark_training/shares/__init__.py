"""Estimates of class shares that need labelled rows."""
