"""What the tree and ensemble methods share. Internal.

``_edges`` finds where each split falls in X's own columns, and ``_intervals`` restates the trees
on the intervals between those edges. ``_verify`` checks that against the model, and ``_search``
hands rows to the compiled search.
"""
