"""Chooses settings by cross-validation, and trains a model with them."""
