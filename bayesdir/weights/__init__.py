"""The priors on a mixture's weights: each with its density, M-step, moves and description."""
