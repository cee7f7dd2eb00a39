"""All that imports PyMC."""

from bayesdir.graphs.dirichlet_tree import DirichletTree, GeneralizedDirichlet

__all__ = ["DirichletTree", "GeneralizedDirichlet"]
