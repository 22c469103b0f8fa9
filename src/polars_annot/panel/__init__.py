"""Sparse panels of units and entities, and the influence of each entity."""
