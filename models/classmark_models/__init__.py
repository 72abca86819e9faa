"""Starter artifacts, one folder a model. Data only."""
