"""Where rows may move, and at what cost. Internal.

``_cost`` holds the user's options, ``_movable`` applies them to the columns of X, and the
result is a `Space`, in which every distance method works.
"""
