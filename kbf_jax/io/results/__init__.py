"""The files that a run writes, and the folder that holds them."""
