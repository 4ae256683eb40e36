import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

# A developer's own settings must not reach the registries under test.
for name in [name for name in os.environ if name.startswith("MAJORDOMUS_")]:
    del os.environ[name]
