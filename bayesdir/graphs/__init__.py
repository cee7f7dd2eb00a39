"""All that imports PyMC."""

from bayesdir.graphs import compile_folder  # noqa: F401  (before PyTensor is imported)
from bayesdir.graphs.dirichlet_tree import DirichletTree, GeneralizedDirichlet

__all__ = ["DirichletTree", "GeneralizedDirichlet"]
