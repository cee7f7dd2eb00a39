"""Log-likelihoods of whole tables from their sufficient statistics, in ln alpha.

The maximum-likelihood fits of single distributions and the mixture families both run on these.
"""

# Estimates of ln alpha stay in here. At the top, float64 no longer resolves the likelihood.
LOG_ALPHA_BOUNDS = (-28.0, 29.0)
