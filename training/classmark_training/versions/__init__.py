"""Makes versions in the registry: by training, calibrating or retraining."""
