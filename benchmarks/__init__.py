"""The measurements that docs/benchmarks.md reports. Run them with `python -m benchmarks`."""
