"""Learning from feedback, so that production changes only for the better."""
