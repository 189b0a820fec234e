"""The checks that every public entry point passes."""

import copy
import json
import pickle
import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sklearn.ensemble import RandomForestClassifier

import sklearn_wfair
from sklearn_wfair import FairnessWarning, Requirement
from sklearn_wfair.report import render_html, render_text
from tests.common.entry_points.audits import on_predictions, result_answer
from tests.common.protocol import all_entry_points, make_case

ENTRY_POINTS = all_entry_points()
# Public names that take no rows, and so have nothing to check here.
TAKE_NO_ROWS = {"FeatureCost", "MomentCriterion", "Requirement", "rows_needed"}
CASE = make_case()
N_ROWS = len(CASE.y)
TWO_GROUPS = make_case((0.5, 0.42))
RNG = np.random.default_rng(1)


@pytest.fixture(params=ENTRY_POINTS, ids=lambda entry: entry.name)
def entry(request):
    if reason := request.param.skips.get(request.node.originalname):
        pytest.skip(reason)
    return request.param


def run(entry, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FairnessWarning)
        return entry.run(case)


def judged(entry, case):
    """Whether the result reads as a pass, and the codes of its warnings and those of its gate."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        result = entry.run(case)
        is_approved = entry.approves is not None and entry.approves(result)
    return is_approved, {getattr(each.message, "code", None) for each in caught}


def approves(entry, case):
    if entry.approves is None:
        pytest.skip("It passes no judgement.")
    return judged(entry, case)[0]


@cache
def plain_answer(name, has_two_groups=False):
    (entry,) = (each for each in ENTRY_POINTS if each.name == name)
    return entry.answer(run(entry, TWO_GROUPS if has_two_groups else CASE))


def assert_same(found, expected, keys=None):
    if keys is None:
        assert found.exact.keys() == expected.exact.keys()
        keys = found.exact.keys() | found.simulated.keys()
    for key in keys & found.exact.keys():
        ours, theirs = np.asarray(found.exact[key]), np.asarray(expected.exact[key])
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-10, err_msg=key)
        else:
            assert ours.tolist() == theirs.tolist(), key
    for key in keys & found.simulated.keys():
        ours, theirs = found.simulated[key], expected.simulated[key]
        n_draws = min(found.n_draws, expected.n_draws)
        middle = (ours + theirs) / 2
        # Four standard errors of the difference of two simulations, and one draw.
        error = 4 * np.sqrt(2 * middle * (1 - middle) / n_draws) + 1 / n_draws
        assert ours == pytest.approx(theirs, abs=error, nan_ok=True), key


def assert_same_as_plain(entry, case):
    assert_same(entry.answer(run(entry, case)), plain_answer(entry.name))


def test_every_public_entry_point_has_joined():
    public = {name: getattr(sklearn_wfair, name) for name in sklearn_wfair.__all__}
    callables = {
        name
        for name, value in public.items()
        if callable(value) and not (isinstance(value, type) and issubclass(value, Exception))
    }
    covered = {name for entry in ENTRY_POINTS for name in entry.covers}
    assert callables - TAKE_NO_ROWS == covered


def test_every_skip_names_a_check():
    assert {name for entry in ENTRY_POINTS for name in entry.skips} <= globals().keys()


def is_frame(values):
    return isinstance(values, pd.DataFrame)


CONTAINERS = {
    "lists": lambda values: np.asarray(values).tolist(),
    "arrays": np.asarray,
    "pandas": lambda values: values if is_frame(values) else pd.Series(values),
    "polars": lambda values: pl.from_pandas(values) if is_frame(values) else pl.Series(values),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers(entry, container):
    assert_same_as_plain(entry, CASE.map_rows(CONTAINERS[container]))


CODES = np.unique(CASE.groups, return_inverse=True)[1]
SPELLINGS = {
    "integers": CODES,
    "categorical": pd.Categorical(CODES, categories=[2, 0, 7, 1]),
    "polars categorical": pl.Series(CASE.groups, dtype=pl.Categorical),
    "renamed": np.array(["z", "<b>'y'", "x"])[CODES],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_group_types_and_names(entry, spelling):
    assert_same_as_plain(entry, replace(CASE, groups=SPELLINGS[spelling]))


def test_boolean_groups(entry):
    found = run(entry, replace(TWO_GROUPS, groups=TWO_GROUPS.groups == "a"))
    assert_same(entry.answer(found), plain_answer(entry.name, has_two_groups=True))


def test_reordered_rows(entry):
    assert_same_as_plain(entry, CASE.take(np.random.default_rng(2).permutation(N_ROWS)))


def test_reordered_columns(entry):
    assert_same_as_plain(entry, replace(CASE, X=CASE.X[["other", "score"]]))


def test_counts_equal_expanded_rows(entry):
    counts = np.random.default_rng(3).integers(0, 3, N_ROWS)
    expanded = run(entry, CASE.take(np.repeat(np.arange(N_ROWS), counts)))
    assert_same(entry.answer(run(entry, replace(CASE, counts=counts))), entry.answer(expanded))


def test_the_scale_of_weights(entry):
    weight = np.random.default_rng(4).uniform(0.5, 2, N_ROWS)
    small, large = (run(entry, replace(CASE, survey_weight=weight * by)) for by in (1, 1000))
    assert_same(entry.answer(large), entry.answer(small))


def test_unit_weights(entry):
    assert_same_as_plain(entry, replace(CASE, survey_weight=np.ones(N_ROWS)))


def test_one_row_clusters(entry):
    assert_same_as_plain(entry, replace(CASE, clusters=np.arange(N_ROWS)))


REQUIREMENTS = [
    Requirement("equal_opportunity", tolerance=0.3, pos_label=1),
    Requirement.four_fifths(1, reference="c"),
]


DESIGNS = {
    "plain": {},
    "weights": {"survey_weight": np.exp(RNG.normal(size=N_ROWS) - CASE.y_pred * (CODES == 1))},
    "clusters": {"clusters": np.argsort(np.argsort(CASE.y_score + CODES)) // 5},
    "controls": {"control_features": np.asarray(CASE.X["other"] > 1)},
}


def assert_agrees_with_the_plain_test(entry, case):
    result = run(entry, case)
    if entry.beside_plain_test is not None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FairnessWarning)
            ours, theirs = entry.beside_plain_test(case, result)
        assert np.size(ours)
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-9)
        return
    own = entry.answer(result)
    assert {"gap", "ratio"} <= own.exact.keys()
    assert_same(own, result_answer(on_predictions(case)), {"gap", "ratio", "verdict", "pvalue"})


@pytest.mark.parametrize("requirement", [CASE.requirement, *REQUIREMENTS], ids=repr)
def test_agreement_with_the_plain_test(entry, requirement):
    assert_agrees_with_the_plain_test(entry, replace(CASE, requirement=requirement))


@pytest.mark.parametrize("design", ["weights", "clusters", "controls"])
def test_agreement_under_a_design(entry, design):
    case = replace(CASE, **DESIGNS[design])
    (argument,) = DESIGNS[design]
    if argument in entry.refuses:
        with pytest.raises((TypeError, ValueError), match=argument):
            run(entry, case)
    else:
        assert_agrees_with_the_plain_test(entry, case)


def test_the_designs_change_the_plain_test():
    """Without this, an entry point that ignores a design could pass the check above."""
    plain, weighted, clustered, controlled = (
        on_predictions(replace(CASE, **design)) for design in DESIGNS.values()
    )
    assert min(abs(weighted.gap - plain.gap), abs(controlled.gap - plain.gap)) > 0.01
    assert (clustered.by_group["n_effective"] < plain.by_group["n_effective"] / 3).all()


def test_copies_in_a_cluster_are_not_more_evidence(entry):
    if "clusters" in entry.refuses or entry.uncertainty is None:
        pytest.skip("It refuses clusters, or states no uncertainty.")
    original = np.repeat(np.arange(300), 8)
    copies = CASE.take(original)
    as_independent = entry.uncertainty(run(entry, copies))
    assert entry.uncertainty(run(entry, replace(copies, clusters=original))) > 2 * as_independent


FAIR = make_case((0.5, 0.5, 0.5), 3000, Requirement("demographic_parity", tolerance=0.15))
BY_LABEL = replace(FAIR, requirement=Requirement("equal_opportunity", tolerance=0.15))
IS_MOST = np.random.default_rng(1).random(3000) < 0.6


def with_missing(case, **missing):
    values = {
        name: np.where(rows, None, getattr(case, name).astype(object))
        for name, rows in missing.items()
    }
    return replace(case, nan_policy="omit", **values)


UNMEASURED = {
    "most groups are missing": with_missing(FAIR, groups=IS_MOST),
    "most labels are missing": with_missing(BY_LABEL, y=IS_MOST),
    "only the approved have labels": with_missing(
        BY_LABEL, y=(FAIR.y_score < 0.5) & (FAIR.y_score > 0.05)
    ),
    "only the approved have groups": with_missing(
        FAIR, groups=(FAIR.y_score < 0.5) & (FAIR.y_score > 0.1)
    ),
    "most people are in small groups": replace(
        FAIR,
        groups=np.where(IS_MOST, (np.arange(3000) % 40).astype(str), FAIR.groups),
        min_group_size=0.02,
    ),
}


@pytest.mark.parametrize("reason", UNMEASURED)
def test_no_approval_of_what_was_not_measured(entry, reason):
    assert not approves(entry, UNMEASURED[reason])


@pytest.mark.parametrize("case", [FAIR, BY_LABEL], ids=["decisions", "labels"])
def test_those_rows_are_approved_when_complete(entry, case):
    """Without this, the check above could pass for want of rows."""
    assert approves(entry, case)


SPELLED = CASE.in_words(("no", "yes"), "yes")
RESPELLINGS = [str.upper, str.title, " {}".format, "{}  ".format, "\t{}\xa0".format]


@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seed=st.integers(0, 2**32 - 1), share=st.floats(0.05, 0.6))
def test_messy_spellings(entry, seed, share):
    rng = np.random.default_rng(seed)

    def messy(values):
        changes = np.where(rng.random(N_ROWS) < share, rng.choice(RESPELLINGS, N_ROWS), str)
        return np.array([change(value) for change, value in zip(changes, values, strict=True)])

    clean = SPELLED
    if "control_features" not in entry.refuses:
        clean = replace(clean, control_features=np.where(CASE.X["other"] > 1, "east", "west"))
    names = "y", "y_pred", "groups", *clean.design
    respelled = replace(clean, **{name: messy(getattr(clean, name)) for name in names})
    assert_same(entry.answer(run(entry, respelled)), entry.answer(run(entry, clean)))


IS_BLANK = np.random.default_rng(5).random(N_ROWS) < 0.1
BLANKS = np.resize(["", " ", "\t"], N_ROWS)


def test_blank_groups(entry):
    blank = replace(CASE, groups=np.where(IS_BLANK, BLANKS, CASE.groups))
    with pytest.raises(ValueError, match=f"{IS_BLANK.sum()} missing"):
        run(entry, blank)
    found = run(entry, replace(blank, nan_policy="omit"))
    assert_same(entry.answer(found), entry.answer(run(entry, with_missing(CASE, groups=IS_BLANK))))


def test_blank_decisions(entry):
    if entry.reads != "decisions":
        pytest.skip("It takes no column of decisions.")
    blank = replace(SPELLED, y_pred=np.where(IS_BLANK, BLANKS, SPELLED.y_pred))
    with pytest.raises(ValueError, match=f"{IS_BLANK.sum()} missing"):
        run(entry, blank)
    found = run(entry, replace(blank, nan_policy="omit"))
    assert_same(entry.answer(found), entry.answer(run(entry, SPELLED.take(~IS_BLANK))))


def test_no_pos_label(entry):
    """Rejections of 95% and 85% meet four-fifths, though hires of 5% and 15% do not."""
    case = make_case((0.95, 0.85), 3000, Requirement("demographic_parity", min_ratio=0.8))
    if entry.approves is None or entry.reads == "scores":
        pytest.skip("It passes no judgement, or its scores say which decision is meant.")
    with pytest.raises(ValueError, match="pos_label"):
        run(entry, case.in_words(("Hire", "Reject"), None))
    run(entry, case.in_words(("no", "yes"), None))


def test_a_limit_that_cannot_fail(entry):
    rare = make_case((0.0001, 0.01), 6000, Requirement("demographic_parity", tolerance=0.05))
    assert not approves(entry, rare)


def test_a_constant_model(entry):
    score = np.full(3000, 0.7)
    constant = replace(FAIR, X=FAIR.X.assign(score=score), y_score=score, y_pred=np.ones(3000, int))
    assert not approves(entry, constant)


@cache
def memorised():
    forest = RandomForestClassifier(25, random_state=0).fit(FAIR.X, FAIR.y)
    score = forest.predict_proba(FAIR.X)[:, 1]
    return replace(BY_LABEL, model=forest, y_score=score, y_pred=forest.predict(FAIR.X))


def test_training_rows(entry):
    """A model is refused. Stored outputs could be right by design, so they earn a warning."""
    if entry.approves is None:
        pytest.skip("It passes no judgement.")
    is_approved, codes = judged(entry, memorised())
    assert not is_approved or (entry.reads != "model" and "training_rows" in codes)


def test_unevenly_missing_groups(entry):
    is_missing = np.random.default_rng(6).random(3000) < np.where(FAIR.y_pred, 0.03, 0.26)
    assert "uneven_groups" in judged(entry, with_missing(FAIR, groups=is_missing))[1]


def test_the_model_and_data_are_unchanged(entry):
    case = replace(copy.deepcopy(CASE), survey_weight=np.linspace(1, 2, N_ROWS))
    if "test_the_scale_of_weights" in entry.skips:
        case = replace(case, survey_weight=None)
    before = copy.deepcopy(case)
    run(entry, case)
    pd.testing.assert_frame_equal(case.X, before.X)
    for name in set(case.PER_ROW) - {"X"}:
        np.testing.assert_array_equal(getattr(case, name), getattr(before, name))
    assert pickle.dumps(case.model) == pickle.dumps(before.model)


def test_every_output(entry):
    if not entry.has_reports:
        pytest.skip("Its result is plain numbers.")
    result = run(entry, replace(CASE, groups=SPELLINGS["renamed"]))
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert stored["format_version"] >= 1
    assert result.summary() == render_text(stored)
    page = render_html(stored, title="<i>Title", details={"Model": "<i>"})
    assert "&lt;i&gt;Title" in page
    for html in (page, result._repr_html_()):
        assert "<b>" not in html
        assert "<i>" not in html
    assert result.plot().figure_.axes
    with pytest.raises(ValueError, match="later release"):
        render_text(stored | {"format_version": stored["format_version"] + 1})
    with pytest.raises(ValueError, match="damaged"):
        render_text({key: stored[key] for key in ("format", "format_version") if key in stored})
