"""A mounted REST service, known by its OpenAPI document."""
