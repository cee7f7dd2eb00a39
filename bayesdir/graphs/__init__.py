"""All that imports PyMC."""

from bayesdir.graphs.generalized_dirichlet import GeneralizedDirichlet

__all__ = ["GeneralizedDirichlet"]
