"""The NumPyro distribution, NUTS, marginal likelihoods and convergence checks."""
