"""Inner loops that Numba compiles. Internal.

Importing Numba takes a moment, so only ``_layout`` may be imported at the top of a module outside
this package. Import the others inside the function that needs them.
"""
