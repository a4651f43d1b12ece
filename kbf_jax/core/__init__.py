"""The score model's algebra, as array functions. Call them with float64 enabled."""
