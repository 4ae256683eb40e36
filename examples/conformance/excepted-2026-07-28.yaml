# The scored checks that need what majordomus does not have.
server:
  # Sampling
  - input-required-result-basic-sampling
  - input-required-result-capability-check
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  # Roots
  - input-required-result-basic-list-roots
  # Both
  - input-required-result-multiple-input-requests
