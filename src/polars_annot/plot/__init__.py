"""Charts of designs, estimates and posterior draws."""
