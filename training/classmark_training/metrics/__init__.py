"""Measures predictions against labels, and fits calibration and the promise."""
