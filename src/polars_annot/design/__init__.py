"""Designs: rules that give every row an inclusion probability."""
