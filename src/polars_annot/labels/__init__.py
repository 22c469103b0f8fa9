"""Sheets out to the people who label, and their labels back in."""
