"""The pipeline of a call, and the policies that it holds for every transport."""
