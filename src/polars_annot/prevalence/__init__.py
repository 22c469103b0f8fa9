"""Prevalence from rows whose class is uncertain."""
