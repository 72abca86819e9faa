"""Offline training: datasets, learners, teachers, evaluation and retraining."""
