"""Bayesian analysis of proportions and counts with the Dirichlet family."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, so that importing
# the package costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.2"
