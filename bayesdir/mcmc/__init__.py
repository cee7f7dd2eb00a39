"""Moves on the posterior of a finite or stick-breaking mixture; one file a move."""
