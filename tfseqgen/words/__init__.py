"""Words as Gaussians: the Bayesian skip-gram, and its evaluations."""
