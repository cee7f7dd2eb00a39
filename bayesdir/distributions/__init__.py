"""The Dirichlet family of distributions, one a file."""
