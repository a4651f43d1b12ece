"""A system: fitted once on a population, stored, and then used to weigh cases."""
