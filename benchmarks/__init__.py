"""Speed benchmarks and the validation study."""
