"""Who writes to whom about what: the Author-Recipient-Topic model. No model is kept."""
