"""The quantities of the convergence theory, worked out from a run's tables."""
