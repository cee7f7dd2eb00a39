"""Starts, the one EM loop, and the search that runs them."""
