"""`pytest benchmarks/`: the package's own registry, or the one that MAJORDOMUS_REGISTRY names."""

from majordomus.testing import benchmark_suite

test_benchmarks = benchmark_suite()
