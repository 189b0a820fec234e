"""A classifier that can only be asked, so that the black-box search meets a known answer."""

from typing import Any


class Sealed:
    """Exposes a fitted model's predictions, and optionally its scores, but nothing inside it."""

    def __init__(self, model: Any, *, with_scores: bool = True) -> None:
        self.classes_ = model.classes_
        self.predict = model.predict
        for name in ("decision_function", "predict_proba"):
            if with_scores and hasattr(model, name):
                setattr(self, name, getattr(model, name))
