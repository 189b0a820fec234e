from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from sklearn_wfair import FairSearchCV, WassersteinFairnessTest
from tests.model_selection.problem import GRID, GROUP, MODEL, X, Y
from tests.samples import audit, scored


def marks(ax, label):
    return next(line for line in ax.lines if line.get_label().startswith(label))


def test_the_panels_show_the_result():
    result = audit(*scored(gap=0.3))
    display = result.plot()
    assert list(display.axes_) == ["rates", "null", "scores"]
    assert display.figure_.axes == list(display.axes_.values())
    assert marks(display.ax_, "rate").get_xdata() == pytest.approx(result.by_group["rate"])
    assert marks(display.ax_, "after repair").get_xdata() == pytest.approx(
        result.by_group["fair_rate"]
    )
    assert marks(display.axes_["null"], "observed").get_xdata()[0] == result.statistic
    histogram = result.to_dict()["histogram"]
    assert np.sum(histogram["moved"]) == pytest.approx(result.flip_mass.sum())
    assert np.sum(histogram["rows"], axis=1).tolist() == result.by_group["n"].tolist()
    assert (
        np.sum(np.array(histogram["rows"])[:, 20:], axis=1).tolist()
        == result.by_group["n_selected"].tolist()
    )


def test_drawing_on_given_axes():
    result = audit(*scored(gap=3))
    _, axes = plt.subplots(3)
    assert result.plot("null", ax=axes[1]).ax_ is axes[1]
    assert "off the scale" in marks(axes[1], "observed").get_label()
    assert list(result.plot(ax=axes[0]).axes_) == ["rates"]
    assert list(result.plot(ax=axes).axes_.values()) == list(axes)
    assert len(plt.get_fignums()) == 1
    with pytest.raises(ValueError, match="must hold 3 Axes"):
        result.plot(ax=axes[:2])
    with pytest.raises(ValueError, match="kind must be"):
        result.plot("roc")
    with pytest.raises(ValueError, match="nothing to plot"):
        audit(*scored(), criterion="zero_covariance").plot("rates")


def test_twelve_long_names_neither_overlap_nor_leave_the_figure():
    y, score, group = scored(3000, 12)
    names = np.array(
        [f"$\\frac$ Native Hawaiian or Other Pacific Islander, aged {n}" for n in range(12)]
    )
    display = audit(y, score, names[group], criterion="equalized_odds", n_resamples=99).plot()
    display.figure_.canvas.draw()
    for kind in ("rates", "scores"):
        boxes = [label.get_window_extent() for label in display.axes_[kind].get_yticklabels()]
        assert not any(upper.overlaps(lower) for upper, lower in pairwise(boxes))
        assert min(box.x0 for box in boxes) >= 0


def test_feature_shifts():
    projection = WassersteinFairnessTest(LogisticRegression()).fit(X, Y, GROUP).project(X)
    table = projection.feature_shift
    display = projection.plot()
    assert sorted(display.axes_) == ["x0", "x1", "x2"]
    widths = [bar.get_width() for bar in display.axes_["x1"].patches]
    assert widths == pytest.approx(table["mean_shift"][table["feature"] == "x1"])
    ax = plt.subplots()[1]
    assert projection.plot("x2", ax=ax).axes_ == {"x2": ax}
    with pytest.raises(ValueError, match="no features named"):
        projection.plot(["age"])


def test_the_trade_off():
    search = FairSearchCV(GridSearchCV(MODEL, GRID, cv=2)).fit(X, Y, GROUP)
    ax, results = search.plot().ax_, search.results_
    assert marks(ax, "passed").get_ydata() == pytest.approx(results["score"][results["passed"]])
    assert marks(ax, "chosen").get_xydata().tolist() == [[results["gap"][3], search.best_score_]]
