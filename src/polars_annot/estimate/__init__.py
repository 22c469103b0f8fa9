"""The one estimator, its variance and interval, and one file a target."""
