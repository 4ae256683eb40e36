"""The executor, and the policies that it holds for every transport."""
