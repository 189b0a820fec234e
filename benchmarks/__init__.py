"""Long simulations and timings. Run each as ``python -m benchmarks.<name>``."""
