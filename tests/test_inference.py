import dataclasses
import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import MetricFrame, false_positive_rate, selection_rate, true_positive_rate

from sklearn_wfair import (
    FairSearchCV,
    MomentCriterion,
    UndefinedFairnessWarning,
    WassersteinFairnessTest,
    wasserstein_fairness_test,
)
from sklearn_wfair._measure._options import SHORTHAND, Options
from tests.samples import audit, scored

Y, SCORE, GROUP = scored(1200, 3)


@pytest.mark.parametrize(
    ("criterion", "metric"),
    [
        ("demographic_parity", selection_rate),
        ("statistical_parity", selection_rate),
        ("equal_opportunity", true_positive_rate),
        ("predictive_equality", false_positive_rate),
    ],
)
def test_rates_match_fairlearn(criterion, metric):
    columns = {
        "sensitive_features": pd.DataFrame({"race": GROUP, "sex": np.arange(1200) % 2}),
        "control_features": pd.Series(np.repeat(["east", "west"], 600), name="site"),
    }
    frame = MetricFrame(metrics=metric, y_true=Y, y_pred=SCORE > 0, **columns)
    result = wasserstein_fairness_test(Y, SCORE, threshold=0, criterion=criterion, **columns)
    table = result.by_group
    keys = [(site, *group) for site, group in zip(table["control"], table["group"], strict=True)]
    assert dict(zip(keys, table["rate"], strict=True)) == pytest.approx(frame.by_group.to_dict())
    assert result.gap == pytest.approx(frame.difference().max())
    assert result.ratio == pytest.approx(frame.ratio().min())
    assert table["stratum"][0].endswith("site = 'east'")


@pytest.mark.parametrize("criterion", ["demographic_parity", "zero_covariance"])
def test_controls_explain_away_a_gap_between_strata(criterion):
    site = np.repeat([0, 0, 1, 1], [400, 100, 100, 400])
    group = np.repeat([0, 1, 0, 1], [400, 100, 100, 400])
    score = np.resize([1.0, -1, -2, -3], 1000) * np.where(site, -1, 1) * np.linspace(0.01, 1, 1000)
    assert audit(None, score, group, criterion="demographic_parity").reject
    assert audit(None, score, group, criterion=criterion, control_features=site).pvalue == 1


def test_y_pred_settles_ties_and_may_select_low_scores():
    score = SCORE.round()
    assert audit(Y, score, GROUP, y_pred=score >= 0).by_group["n_selected"].sum() == np.sum(
        Y[score >= 0]
    )
    assert audit(Y, -SCORE, GROUP, y_pred=SCORE > 0).statistic == audit(Y, SCORE, GROUP).statistic
    with pytest.raises(
        ValueError, match=f"disagrees.* on {np.sum((SCORE > 0) & (SCORE <= 0.2))} row"
    ):
        audit(Y, SCORE, GROUP, y_pred=SCORE > 0.2)


def test_a_float32_score_on_the_threshold_is_not_selected():
    score = np.float32([0.3, 0.3, 0.9, 0.1])
    result = audit(None, score, [0, 0, 1, 1], threshold=0.3, criterion="demographic_parity")
    assert result.by_group["n_selected"].tolist() == [0, 1]


def test_labels_of_one_class():
    with pytest.warns(UndefinedFairnessWarning):
        assert audit(0 * Y, SCORE, GROUP).verdict == "undefined"
    with pytest.raises(ValueError, match="Pass pos_label"):
        audit(["no"] * 1200, SCORE, GROUP)
    assert audit(["yes"] * 1200, SCORE, GROUP, pos_label="yes").by_group["n"].sum() == 1200


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"criterion": "parity"}, "criterion must be one of"),
        ({"alpha": 5}, "alpha must be"),
        ({"tolerance": -0.1}, "tolerance must be"),
        ({"tolerance": np.nan}, "tolerance must be"),
        ({"min_ratio": 80}, "min_ratio must be"),
        ({"tolerance": 0.1, "min_ratio": 0.8}, "not both"),
        ({"n_resamples": 99.5}, "n_resamples must be"),
        ({"bandwidth": 0}, "bandwidth must be"),
        ({"solver": "highs"}, "solver must be"),
        ({"nan_policy": "drop"}, "nan_policy must be"),
        ({"random_state": "seed"}, "random_state must be"),
        ({"threshold": None}, "needs a threshold"),
        ({"criterion": "zero_covariance", "solver": "sort"}, "rate criteria only"),
        ({"criterion": "zero_covariance", "calibration": "conditional"}, "rate criteria only"),
        ({"criterion": "zero_covariance", "tolerance": 0.1}, "upper_bound"),
        ({"y_pred": np.where(SCORE > 0, "yes", "no")}, "same two labels"),
        ({"criterion": MomentCriterion(lambda y, a: a[1:], np.subtract)}, "one row for each"),
        ({"criterion": MomentCriterion(lambda y, a: a * np.nan, np.subtract)}, "NaN or infinite"),
        (
            {"criterion": MomentCriterion(lambda y, a: a, np.subtract, upper_bound=[0, 0])},
            "2 values",
        ),
        ({"criterion": MomentCriterion(lambda y, a: a, np.subtract, jacobian=np.add)}, "jacobian"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(ValueError, match=cause):
        audit(Y, SCORE, GROUP, **options)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((None, SCORE, GROUP), {}, "requires y"),
        ((Y, np.column_stack([SCORE, SCORE]), GROUP), {}, r"proba\[:, 1\]"),
        ((Y, ["high"] * 1200, GROUP), {}, "must hold numbers"),
        ((Y, SCORE, "sex"), {}, "a value for each row; got 'sex'"),
        ((Y, SCORE, None), {}, "sensitive_features must"),
        ((Y, SCORE, GROUP.astype(str)), {"criterion": "zero_covariance"}, "needs numeric"),
    ],
)
def test_bad_data(arguments, options, cause):
    with pytest.raises(ValueError, match=cause):
        audit(*arguments, **options)


def test_too_many_combinations_are_refused():
    y, score, group = scored(60_000, 100)
    with pytest.raises(ValueError, match="at most 20,000"):
        audit(y, score, group, control_features=np.arange(60_000) % 5000)


def test_weights_are_refused():
    with pytest.raises(TypeError, match="sample_weight"):
        audit(Y, SCORE, GROUP, sample_weight=Y)


def test_a_constant_attribute_is_undefined():
    with pytest.warns(UndefinedFairnessWarning):
        assert (
            audit(None, SCORE, np.full(1200, 0.1), criterion="zero_covariance").verdict
            == "undefined"
        )


def test_a_continuous_attribute_with_missing_values():
    age = np.random.default_rng(0).uniform(18, 80, 1200)
    result = audit(None, SCORE, [None, *age[1:]], criterion="zero_covariance", nan_policy="omit")
    assert result.moments["value"] == pytest.approx([np.cov(SCORE[1:] > 0, age[1:], ddof=0)[0, 1]])
    with pytest.raises(ValueError, match="needs groups"):
        result.pairwise()


def test_inputs_are_not_changed_even_by_a_careless_criterion():
    def centre_in_place(U, mean):
        U -= mean
        return U

    inputs = Y.copy(), SCORE.copy(), GROUP.astype(float)
    careless = audit(*inputs, criterion=MomentCriterion(lambda y, a: a, centre_in_place))
    assert careless.pvalue == pytest.approx(audit(*inputs, criterion="zero_covariance").pvalue)
    audit(*inputs)
    np.testing.assert_array_equal(inputs, (Y, SCORE, GROUP))


def test_the_result_is_frozen_and_picklable():
    result = audit(Y, SCORE, GROUP)
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.pvalue = 1
    restored = pickle.loads(pickle.dumps(result))
    with pytest.raises(ValueError, match="read-only"):
        restored.flip_mass[0] = 1
    restored.by_group["n"][0] = 0
    assert restored.to_dict() == result.to_dict()


def test_a_result_with_a_lambda_criterion_is_picklable():
    result = audit(Y, SCORE, GROUP, criterion=MomentCriterion(lambda y, a: a, lambda U, m: U - m))
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize(
    "entry", [wasserstein_fairness_test, WassersteinFairnessTest, FairSearchCV]
)
def test_every_entry_has_the_same_defaults(entry):
    parameters = inspect.signature(entry).parameters
    shared = inspect.signature(Options.check).parameters
    defaults = {name: option.default for name, option in shared.items()} | SHORTHAND
    names = defaults.keys() & parameters.keys()
    assert len(names) > 12
    assert {name: parameters[name].default for name in names} == {n: defaults[n] for n in names}
