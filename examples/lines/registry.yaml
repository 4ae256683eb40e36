version: 1
name: primes
modules: [primes]
transports:
  cli: majordomus.transports.cli
  lines: lines
