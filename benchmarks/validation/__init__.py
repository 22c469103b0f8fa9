"""Simulations that hide known labels and check what the estimators then say."""
