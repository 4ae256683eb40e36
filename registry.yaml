version: 1
name: majordomus
modules:
  - majordomus.capabilities.pack
  - majordomus.capabilities.context
settings:
  bench:
    # A regression is both 40% slower and 0.2 ms slower than its baseline.
    threshold: 0.4
    noise_floor_ms: 0.2
  gateway:
    capability: context.fit
