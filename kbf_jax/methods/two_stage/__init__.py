"""The two-stage test (§2.3.2), and the outlier check that shares its model."""
