"""classmark as a scikit-learn estimator. Importing this imports the training package."""

from classmark_training.api.estimator import TextClassifier

__all__ = ["TextClassifier"]
