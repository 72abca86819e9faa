"""The parts of the `everywhere` benchmark: one for each way in."""
