"""The front door: one function for each command, and its result."""
