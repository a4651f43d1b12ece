"""Transforms and whitening, each fitted to a record of arrays."""
