"""Trees over the parts of a composition: given by the user, or learned from a table."""
