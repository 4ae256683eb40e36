"""The providers' formats, each shown to the planner as the same entries."""
