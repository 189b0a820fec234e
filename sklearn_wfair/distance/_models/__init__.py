"""What can be read from a fitted classifier. Internal.

``_decision_rule`` finds the score and threshold behind ``predict``. ``_preprocessing`` follows
the columns of X to the model's input, and ``_encoded_columns`` finds those used as categories.
``_linear`` and ``_trees`` read the model itself.
"""
