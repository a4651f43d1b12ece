"""The NumPyro distribution, sampling, marginal likelihoods, and checks of convergence and of fit."""
