"""A deployed model, period by period."""

from dataclasses import replace
from typing import Any, Self

from sklearn_wfair._caveats import Caveat, warn_about
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._monitor._cautions import all_caveats, lookalike_caveats, unmeasured
from sklearn_wfair._monitor._counting import count_update
from sklearn_wfair._monitor._ledger import Ledger, Vocabulary
from sklearn_wfair._monitor._page import alarm_message, monitor_document
from sklearn_wfair._monitor._periods import read_periods
from sklearn_wfair._monitor._plot import MonitorDisplay
from sklearn_wfair._monitor._settings import MonitorSettings
from sklearn_wfair._monitor._storage import restore_state, store_state
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair._monitor._tables import alarm_table, history_table
from sklearn_wfair._options import defaults
from sklearn_wfair._rendering import Document, Reportable
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import Requirement


class FairnessMonitor(Reportable):
    """Watch a deployed model's decisions, with one error rate for its whole life.

    While every requirement holds in every period, the chance of ever raising an alarm is at most
    ``alpha``, however often you look. People are taken to be independent. A monitor keeps counts
    only, and never says "satisfied". This is not the paper's method.

    Parameters
    ----------
    requirements : Requirement or list of them
        Rate criteria. They share ``alpha`` equally, and so do their attributes.
    alpha : float, default=0.05
        The chance of any false alarm.
    horizon : int, optional
        The planned number of periods. Within it alarms come a little sooner than without one, and
        after it later. The guarantee holds for ever either way.
    bands : dict, optional
        For a numeric attribute, the lowest value of each band but the first, as in
        ``{"age": [40]}``. A monitor never chooses bands, since they must not move between periods.
    min_group_size : int or float, optional
        Compare a group only while it has this many people, or this share, over all periods so far.
    nan_policy : {"raise", "omit"}, default="raise"
        For rows without a group, and for rows without a label in a period where others have one.

    Attributes
    ----------
    verdict : {"violated", "inconclusive"}
        "violated" from the first alarm on.
    alarms : dict of arrays
        A row for the first alarm about each ``group``: its ``period``, ``grouping``, ``criterion``
        and ``stratum``, the ``reference`` that it is too far from, the estimated start (``since``),
        and both groups' rates between the two. ``test`` numbers the requirements by grouping.
    history : dict of arrays
        A row for each ``period``, ``test``, ``stratum`` and ``group`` that has been tested: ``n``,
        ``events``, ``rate``, and the ``evidence``, which raises an alarm at ``1 / alpha``.
    notes : tuple of str
        Every caveat, once.

    See Also
    --------
    FairnessReview : One look at one sample, which can also show that requirements are met.

    Examples
    --------
    >>> from sklearn_wfair import Requirement
    >>> monitor = FairnessMonitor(Requirement.four_fifths("Hire"))
    >>> for month, n_women_hired in [("2025-01", 390), ("2025-02", 400), ("2025-03", 190)]:
    ...     monitor = monitor.update(
    ...         None,
    ...         ["Hire", "Reject"] * 2,
    ...         sensitive_features={"sex": ["F", "F", "M", "M"]},
    ...         period=month,
    ...         counts=[n_women_hired, 1000 - n_women_hired, 400, 600],
    ...     )
    >>> monitor.verdict, monitor.alarms["group"].tolist(), monitor.alarms["since"].tolist()
    ('violated', ['F'], ['2025-03'])
    """

    def __init__(
        self,
        requirements: Any,
        *,
        alpha: float = defaults.ALPHA,
        horizon: int | None = None,
        bands: Any = None,
        min_group_size: float | None = None,
        nan_policy: str = defaults.NAN_POLICY,
    ) -> None:
        self._settings = MonitorSettings.check(
            requirements, alpha, horizon, bands, min_group_size, nan_policy
        )
        self._ledger = Ledger(Vocabulary(), [])
        self._streams: list[Stream] = []

    def update(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        period: Any,
        counts: Any = None,
        survey_weight: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Add all rows of one period, or of several. An update that fails changes nothing.

        Repeating an update changes nothing either. A known period with other counts is an error,
        and so is a new period that sorts before a known one.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes. A period without any awaits them: give it again when they are known.
            Requirements that need labels stop at the first period that awaits them.
        y_pred : array-like of shape (n,)
            The decisions.
        sensitive_features : data frame, dict of columns or array-like
            The attributes, under the same names in every update.
        period : label or array-like of shape (n,)
            Numbers, text, dates, datetimes or pandas Periods. They run in sorted order, in which
            digits within text count as numbers.
        counts : array-like of shape (n,), optional
            How many people each row stands for.
        survey_weight, clusters : None
            Refused, since the guarantee is for independent people of equal weight.

        Returns
        -------
        self
        """
        for name, given in (("survey_weight", survey_weight), ("clusters", clusters)):
            if given is not None:
                raise ValueError(
                    f"FairnessMonitor takes no {name}: its guarantee is for independent people of "
                    "equal weight. Give it every decision, or one for each person. To audit one "
                    f"sample with {name}, use FairnessReview."
                )
        known = self._ledger.vocabulary
        vocabulary, arrivals = count_update(
            self._settings, known, y_true, y_pred, sensitive_features, period, counts
        )
        changes = self._ledger.changes(arrivals)
        if not changes:
            return self
        # Warnings come first, since they may be set to raise.
        if vocabulary.groups != known.groups:
            for test, groups in zip(vocabulary.tests, vocabulary.groups, strict=True):
                warn_about(lookalike_caveats(test.grouping, groups))
        self._ledger.record(vocabulary, changes)
        return self

    def skip_labels(self, period: Any) -> Self:
        """Stop waiting for a period's labels, so that those of later periods can be used.

        Do so only for a reason that has nothing to do with that period's outcomes.

        Parameters
        ----------
        period : label or list of them
            Periods that await their labels.

        Returns
        -------
        self
        """
        changes = []
        for label in read_periods(period, 0)[1]:
            position = self._ledger.position(label)
            if position is None or self._ledger.periods[position].labels == "given":
                raise ValueError(f"The period {plain_name(label)} does not await labels.")
            changes.append(replace(self._ledger.periods[position], labels="skipped"))
        self._ledger.record(self._ledger.vocabulary, changes)
        return self

    @property
    def requirements(self) -> list[Requirement]:
        return list(self._settings.requirements)

    @property
    def alpha(self) -> float:
        return self._settings.alpha

    @property
    def horizon(self) -> int | None:
        return self._settings.horizon

    @property
    def verdict(self) -> str:
        return "violated" if any(stream.alarms for stream in self._current()) else "inconclusive"

    @property
    def alarms(self) -> Table:
        return alarm_table(self._ledger, self._current())

    @property
    def history(self) -> Table:
        return history_table(self._ledger, self._current())

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(caveat.text for caveat in [*self._unmeasured(), *self._caveats()])
        )

    def assert_not_violated(self) -> None:
        """Raise ``AssertionError`` on an alarm, and warn of what has not been tested yet.

        Passing does not show that the model is fair. If ``nan_policy="omit"`` or a share as
        ``min_group_size`` has left out most of the people, or a biased part, this fails as well.
        """
        __tracebackhide__ = True
        if self.verdict == "violated":
            raise AssertionError(alarm_message(self.to_dict()))
        if blind := self._unmeasured():
            heading = "There is no alarm, but the monitor could not measure its requirements:"
            raise AssertionError("\n- ".join([heading, *(caveat.text for caveat in blind)]))
        warn_about(self._caveats())

    def to_dict(self) -> dict[str, Any]:
        """The whole state, as strict JSON types: settings, counts, and what the reports show."""
        return store_state(self._settings, self._ledger, self._current(), self.notes)

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Resume a monitor. It then gives the same results as one that was never stopped.

        Parameters
        ----------
        stored : dict
            From :meth:`to_dict`, possibly by way of a JSON file. One that was changed is refused.

        Returns
        -------
        FairnessMonitor
        """
        settings, ledger = restore_state(stored)
        monitor = cls(settings.requirements)
        monitor._settings = settings
        monitor._ledger = ledger
        return monitor

    def _document(self) -> Document:
        return monitor_document(self.to_dict())

    def plot(self, *, ax: Any = None) -> MonitorDisplay:
        """Draw each group's rate over time, and the evidence against its alarm level.

        Draws on ``ax``, one for each panel, if given. Needs matplotlib.
        """
        return MonitorDisplay(self.to_dict()).plot(ax=ax)

    def _current(self) -> list[Stream]:
        """The tests' streams, once they have taken in every period that they can."""
        tests = self._ledger.vocabulary.tests
        # Set aside meanwhile, so that an interruption leaves no half-finished stream behind.
        streams = self._streams or [Stream(at, tests, self._settings) for at in range(len(tests))]
        self._streams = []
        for stream in streams:
            stream.catch_up(self._ledger)
        self._streams = streams
        return streams

    def _unmeasured(self) -> list[Caveat]:
        pairs = zip(self._current(), self._ledger.vocabulary.groups, strict=True)
        return [
            caveat
            for stream, groups in pairs
            for caveat in unmeasured(stream, groups, self._settings)
        ]

    def _caveats(self) -> list[Caveat]:
        return all_caveats(self._ledger, self._current(), self._settings)

    def __repr__(self) -> str:
        return f"FairnessMonitor(verdict={self.verdict!r}, n_periods={len(self._ledger.periods)})"
