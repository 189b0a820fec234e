"""Whether an estimator is a scikit-learn class whose behaviour can be read from its attributes."""

_FITTING_ONLY = frozenset({"fit", "fit_transform", "partial_fit", "score", "get_metadata_routing"})


def is_stock(estimator: object, *classes: type) -> bool:
    """Whether ``estimator`` is one of ``classes``, with nothing overridden but how it is fitted.

    ``isinstance`` is not enough: a subclass with its own ``predict`` or ``transform`` keeps the
    parent's fitted attributes, and reading them would give a wrong number.
    """
    lineage = type(estimator).__mro__
    base = next((parent for parent in lineage if parent in classes), None)
    if base is None:
        return False
    if {"predict", "predict_proba", "decision_function", "transform"} & vars(estimator).keys():
        return False
    return not any(
        _may_change_output(name, base)
        for added in lineage
        if added not in base.__mro__
        for name in vars(added)
    )


def _may_change_output(name: str, base: type) -> bool:
    # Python and scikit-learn write these into every subclass.
    automatic = name.startswith(("__", "set_", "_abc_", "_sklearn_auto_wrap", "_parameter_"))
    return not automatic and name not in _FITTING_ONLY and hasattr(base, name)
