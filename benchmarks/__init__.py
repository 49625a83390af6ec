"""Times whole `epochal` processes beside their rivals. Run `python -m benchmarks --help`."""
