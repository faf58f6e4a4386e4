"""A plan, and the outcome of a run, as people and programs see them."""
