"""The ways to find a row's nearest point with the other decision. Internal.

============================  ======================================  ============
Module                        Serves                                  Result
============================  ======================================  ============
``_linear``                   Linear models                           Exact
``_restricted_linear``        The same, with bounds or steps          Exact
``_tree``                     One tree                                Exact
``_ensemble``                 Forests and boosted trees               Upper bounds
``_gradient``                 Smooth scores                           Upper bounds
``_black_box``                Anything with ``predict``               Upper bounds
============================  ======================================  ============

To add a method, subclass ``_base.Method`` and add it to the list in ``distance/_choose.py``.
"""
