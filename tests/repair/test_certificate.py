"""What is certified, what is left alone, and what is warned about."""

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from sklearn_wfair import FairnessReview, FairThresholdClassifier, NoFairModelError, Requirement
from sklearn_wfair._estimates._contrasts import Contrasts, Window
from sklearn_wfair._estimates._counts import Strata
from sklearn_wfair._repair._certificate import Certifier, JointContrasts, SampledRates
from sklearn_wfair.datasets import fetch_adult
from tests.repair.jobs import default_repair, fit_quietly, lending, summary_of, warnings_of
from tests.samples import assert_level_holds, caveats_ignored
from tests.simulation.populations import FirstColumn, rare_flags, synthetic, without_proxies
from tests.simulation.replication import generator, replicate

X, Y, SEX = lending()
MODEL = FirstColumn().fit()
FOUR_FIFTHS = Requirement.four_fifths(1)


def parity(tolerance):
    return Requirement("demographic_parity", tolerance=tolerance)


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("population", "requirement", "n_rows", "use_groups"),
    [
        (lambda: synthetic((0.4, 0.6), n_rows=40_000), parity(0.1), 1000, True),
        (lambda: synthetic((0.4, 0.6), n_rows=40_000), parity(0.1), 1500, False),
        (lambda: without_proxies(n_rows=20_000), FOUR_FIFTHS, 2000, False),
    ],
    ids=["groups", "points", "no proxies"],
)
def test_the_guarantee_holds(population, requirement, n_rows, use_groups, request):
    """At a high alpha, a few fits can tell an excess. The benchmark measures alpha 0.05."""
    people = population()

    def once(rng):
        return people.repair(requirement, n_rows, rng, use_groups=use_groups, alpha=0.2)

    certified, broken = replicate(request.node.name, once, 80)[:, :2].T
    assert certified.mean() > 0.9
    assert_level_holds(broken, 0.2)
    assert broken.any()


@pytest.mark.parametrize("odds_factor", [1.0, 20.0])
def test_the_bound_is_that_of_independent_beta_draws(odds_factor):
    events, size = np.array([150, 90]), np.array([400, 300])
    rng = np.random.default_rng(0)
    upper = stats.beta.rvs(events[0] + 1, size[0] - events[0], size=200_000, random_state=rng)
    lower = stats.beta.rvs(events[1], size[1] - events[1] + 1, size=200_000, random_state=rng)

    def true_rate(sampled):
        return sampled / (sampled + odds_factor * (1 - sampled))

    bound = np.quantile(true_rate(upper) - true_rate(lower), 0.95)
    rates = SampledRates(true_rate(events / size), size, np.full(2, odds_factor), None)
    for factor, is_certified in ((1.02, True), (0.98, False)):
        contrasts = Contrasts(Strata(np.zeros(2, dtype=int)), Window(factor * bound))
        certifier = Certifier(JointContrasts.of([contrasts]), 0.05)
        assert (certifier.shortfall(rates) <= 0) == is_certified


@pytest.mark.parametrize("use_groups", [False, True])
def test_six_equal_groups_are_left_unchanged(use_groups):
    score = np.tile(np.linspace(0.01, 0.99, 1000), 6)[:, None]
    groups = np.arange(6000) // 1000
    fair = FairThresholdClassifier(MODEL, parity(0.06), use_groups=use_groups)
    assert fair.fit(score, None, groups).changed_ == 0
    assert "the model, left unchanged," in summary_of(fair)
    assert len(fair.calibration_indices_) == 6000


def test_levelling_down_a_model_that_was_not_shown_to_fail_warns_twice():
    # The second group's scores are shrunk, so the gap falls only as both rates do.
    rank = np.tile(np.linspace(0.001, 0.999, 1500), 2)
    groups = np.arange(3000) // 1500
    score = np.where(groups, 0.83 * rank, rank) ** 1.3
    fair = fit_quietly(score[:, None], None, groups, parity(0.115), MODEL, use_groups=True)
    assert "not shown to fail" in warnings_of(fair)
    flags = rare_flags().sample(3100, generator("test flags"))
    design = {"survey_weight": flags["survey_weight"]}
    fair = fit_quietly(
        flags["X"],
        flags["y"],
        flags["sensitive_features"],
        FOUR_FIFTHS,
        MODEL,
        design,
        use_groups=True,
    )
    assert "levelling down" in warnings_of(fair)
    assert "levelling down" not in warnings_of(default_repair())


def test_weights_that_depend_on_the_decision_do_not_inflate_the_volume():
    flags = rare_flags()
    with caveats_ignored():
        found = flags.repair(FOUR_FIFTHS, 3100, generator("test flags"), use_groups=True)
    assert found[0]
    assert 0.008 < found[3] < 0.025


def test_no_certificate_where_labels_exist_only_for_the_approved():
    labels = np.where(X["p"] > 0.45, Y, np.nan)
    opportunity = Requirement("equal_opportunity", tolerance=0.3)
    with pytest.raises(NoFairModelError, match="label is missing depends on"):
        fit_quietly(X, labels, SEX, opportunity, nan_policy="omit", selection_rate=0.4)


@pytest.mark.parametrize("kind", ["points", "tied with groups", "trained here"])
def test_decisions_depend_only_on_who_is_in_the_rows(kind):
    rows, options = X, {}
    if kind == "tied with groups":
        rows, options = X.assign(p=X["p"].round(1)), {"use_groups": True}
    if kind == "trained here":
        rows, options = X[["p", "owns"]], {"model": LogisticRegression(), "test_size": 0.6}
    rng = np.random.default_rng(7)
    counts = rng.integers(0, 4, len(Y))
    weight = rng.uniform(1, 2, len(Y))

    def decisions(order, **design):
        fair = fit_quietly(
            rows.iloc[order],
            Y[order],
            SEX.iloc[order],
            design=design,
            on_failure="closest",
            **options,
        )
        assert fair.changed_ > 0
        return fair.predict(rows, SEX)

    everyone = np.arange(len(Y))
    repeated = rng.permutation(np.repeat(everyone, counts))
    np.testing.assert_array_equal(
        decisions(everyone, counts=counts, survey_weight=weight, clusters=everyone // 3),
        decisions(repeated, survey_weight=1000 * weight[repeated], clusters=5000 - repeated // 3),
    )
    np.testing.assert_array_equal(decisions(everyone, counts=counts), decisions(repeated))


def test_the_reports_show_the_figures_of_the_calibration_rows():
    fair = default_repair()
    rows = fair.calibration_indices_
    before, after = (X["p"] > 0.5).to_numpy()[rows], fair.predict(X)[rows] == 1
    women = (SEX == "f").to_numpy()[rows]
    summary = summary_of(fair)
    shares = [each[women].mean() for each in (before, after, after & ~before, before & ~after)]
    assert "{:.3f} {:.3f} {:.1%} {:.1%}".format(*shares) in summary
    assert f"from {before.mean():.1%} to {after.mean():.1%}" in summary
    assert f"to {np.mean(after == Y[rows]):.3f} (on new" in summary
    for phrase in ("may be unlawful", "cost of other tolerances", "complies with any law"):
        assert phrase in summary
    (drawn,) = (line for line in fair.plot().ax_.lines if line.get_label() == "after")
    assert drawn.get_xdata()[0] == pytest.approx(shares[1])


def test_verbose_shows_progress(capsys):
    fit_quietly(X, Y, SEX, use_groups=True, verbose=1)
    assert "Repairing" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:The repair made criteria")
def test_the_earlier_readme_still_certifies_and_a_cheap_rule_is_found(data_home):
    adult = fetch_adult()
    X, y = adult.data, adult.target
    people = X[["sex"]].assign(white=X["race"] == "White", over_40=X["age"] > 40)
    train, first, second = slice(10_000), slice(10_000, 20_000), slice(20_000, None)
    model = HistGradientBoostingClassifier(random_state=0).fit(X[train], y[train])
    fair = FairThresholdClassifier(model, FOUR_FIFTHS).fit(X[first], y[first], people[first])
    after = FairnessReview.from_estimator(
        fair, X[second], y[second], sensitive_features=people[second], requirements=FOUR_FIFTHS
    )
    assert fair.certified_
    assert after.verdict != "violated"
    assert fair.score(X[second], y[second]) > 0.76
    assert fair.to_dict()["columns"]["model_reads"] == ["age", "relationship", "race", "sex"]

    people = X[["sex", "race"]].assign(old=X["age"] >= 62)
    options = {"threshold": 0.45, "min_group_size": 0.02}
    assert (
        fit_quietly(X[first], y[first], people[first], FOUR_FIFTHS, model, **options).changed_
        < 0.18
    )
