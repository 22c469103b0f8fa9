"""Draws: from inclusion probabilities to a sealed sample."""
