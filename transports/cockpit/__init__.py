"""The cockpit: a web page generated from the registry, and Swagger UI beside it."""
