"""A deployed model, period by period."""

from dataclasses import replace
from typing import Any, Self

from sklearn_wfair._caveats import notes_of, warn_about
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._monitor._blind_spots import blind_spots
from sklearn_wfair._monitor._caveats import current_caveats, monitor_caveats
from sklearn_wfair._monitor._counting import count_update
from sklearn_wfair._monitor._ledger import Ledger, PeriodCounts, Vocabulary
from sklearn_wfair._monitor._page import alarm_message, monitor_document
from sklearn_wfair._monitor._periods import read_periods
from sklearn_wfair._monitor._plot import MonitorDisplay
from sklearn_wfair._monitor._settings import MonitorSettings
from sklearn_wfair._monitor._storage import restore_state, store_state
from sklearn_wfair._monitor._stream import Stream
from sklearn_wfair._monitor._tables import alarm_table, history_table
from sklearn_wfair._options import check_flag, defaults
from sklearn_wfair._rendering import Document, Reportable, printable
from sklearn_wfair._typing import Table
from sklearn_wfair.criteria import Requirement


class FairnessMonitor(Reportable):
    """Watch a deployed model's decisions over time, and raise an alarm if they become unfair.

    Use it in place of an audit repeated every month, which would sooner or later give a false
    alarm. Pass each period's decisions to :meth:`update`. As long as every requirement holds in
    every period, the chance of ever raising an alarm is at most ``alpha``, however often you look.

    People are taken to be independent of each other. A monitor keeps only counts, and never says
    "satisfied". Its method is this package's addition, and is not the Wasserstein test.

    Parameters
    ----------
    requirements : Requirement or list of them
        What the decisions must meet. Only rate criteria can be monitored. All requirements and
        attributes share ``alpha`` equally.
    alpha : float, default=0.05
        The chance of any false alarm.
    horizon : int, optional
        The number of periods for which you plan to monitor. With it, alarms come a little sooner
        during those periods, and later after them. The limit on false alarms holds for ever either
        way.
    bands : dict, optional
        For a numeric attribute, the lowest value of each band but the first, as in
        ``{"age": [40]}``. A monitor never chooses bands, since they must not move between periods.
    min_group_size : int or float, optional
        Compare a group only while it has this many people, or this share, over all periods so far.
    nan_policy : {"raise", "omit"}, default="raise"
        Whether to raise an error or leave the row out, if its group or decision is missing. Either
        way, the monitor waits for a missing label to arrive.

    Attributes
    ----------
    verdict : {"violated", "inconclusive"}
        It is "violated" from the first alarm on, unless corrected data withdraw that alarm.
    alarms : dict of arrays
        A row for the first alarm about each ``group``, with its ``period``, ``grouping``,
        ``criterion`` and ``stratum``. ``reference`` is the group that it is too far from, and
        ``since`` is the period in which that probably began. ``rate`` and ``reference_rate`` are
        the two groups' rates from then until the alarm. ``test`` numbers each requirement and
        grouping.
    history : dict of arrays
        A row for each ``period``, ``test``, ``stratum`` and ``group`` that has been tested: ``n``,
        ``events``, ``rate``, and the ``evidence``, which raises an alarm at ``1 / alpha``.
    notes : tuple of str
        Every caveat, once.
    requirements, alpha, horizon
        The settings of those names, which cannot be changed.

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
        self._ledger = Ledger(
            MonitorSettings.check(requirements, alpha, horizon, bands, min_group_size, nan_policy)
        )
        self._streams: list[Stream] = []

    def update(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        sensitive_features: Any,
        period: Any,
        counts: Any = None,
        returning: Any = None,
        replace: bool = False,
        survey_weight: Any = None,
        clusters: Any = None,
        covariates: Any = None,
    ) -> Self:
        """Add all the rows of one period, or of several.

        An update that fails changes nothing, and neither does repeating an update. Pass
        ``replace=True`` to change the counts of a period that was already added, or to add a period
        that comes before such a one.

        Parameters
        ----------
        y_true : array-like of shape (n,), or None
            The true classes, as far as they are known. When more arrive, pass the period again. A
            requirement that needs labels waits at the first period that lacks one.
        y_pred : array-like of shape (n,)
            The decisions.
        sensitive_features : data frame, dict of columns or array-like
            The attributes, under the same names in every update.
        period : label or array-like of shape (n,)
            The period of all the rows, or of each row. Use numbers, dates, datetimes, pandas
            Periods, or text such as "2025-03", "2025-03-31", "2025Q1", "2025-W09" or "week 9".
        counts : array-like of shape (n,), optional
            How many people each row stands for.
        returning : array-like of bool, of shape (n,), optional
            Which rows are of people seen in an earlier period. Once given, it is needed in every
            update. Each person has one row in a period.
        replace : bool, default=False
            Correct a known period, or fill in an earlier one. The history is replayed, and an alarm
            that it no longer supports is withdrawn. The page lists every correction.
        survey_weight, clusters : None
            Not supported, because the limit on false alarms is for independent people of equal
            weight.
        covariates : None
            Not supported, because the monitor keeps only counts.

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
        if covariates is not None:
            raise ValueError(
                "FairnessMonitor takes no covariates, since it keeps only counts. Test an adjusted "
                "gap from time to time with FairnessReview."
            )
        check_flag("replace", replace)
        ledger = self._ledger
        vocabulary, arrivals = count_update(
            ledger.settings,
            ledger.vocabulary,
            y_true=y_true,
            y_pred=y_pred,
            sensitive_features=sensitive_features,
            period=period,
            counts=counts,
            returning=returning,
        )
        changes, corrections = ledger.changes(arrivals, replace)
        if not arrivals:
            ledger.empty.append(None)
        if not changes:
            return self

        earlier_alarms = self._alarm_names() if corrections else []
        self._record(vocabulary, changes)
        if corrections:
            remaining = self._alarm_names()
            corrections[-1].withdrawn = [name for name in earlier_alarms if name not in remaining]
            ledger.corrections += corrections
        return self

    def skip_labels(self, period: Any) -> Self:
        """Stop waiting for a period's labels, so that those of later periods can be used.

        The labels that it has are used, unless their absence depends on the decision. Skip only
        for a reason that has nothing to do with the outcomes that are still missing.

        Parameters
        ----------
        period : label or list of them
            Periods that the monitor has seen. One that has all its labels stays as it is.

        Returns
        -------
        self
        """
        changes = []
        for label in read_periods(period, 0)[1]:
            position = self._ledger.position(label)
            if position is None:
                raise ValueError(f"The period {plain_name(label)} does not await labels.")
            if self._ledger.periods[position].labels != "given":
                changes.append(replace(self._ledger.periods[position], labels="skipped"))
        self._record(self._ledger.vocabulary, changes)
        return self

    @property
    def requirements(self) -> list[Requirement]:
        return list(self._ledger.settings.requirements)

    @property
    def alpha(self) -> float:
        return self._ledger.settings.alpha

    @property
    def horizon(self) -> int | None:
        return self._ledger.settings.horizon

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
        state = self._ledger, self._current()
        return notes_of([*blind_spots(*state), *monitor_caveats(*state)])

    def assert_not_violated(self) -> None:
        """Raise ``AssertionError`` if there is an alarm, or if the monitor is unable to test.

        It is unable to test if, for example, the latest periods were empty, gave everyone the same
        decision, or let few people be compared. The same goes for labelled periods that are held up
        behind an unlabelled one. Waiting for labels gives a warning. Passing does not show
        that the model is fair.
        """
        __tracebackhide__ = True
        if self.verdict == "violated":
            raise AssertionError(alarm_message(self.to_dict()))
        if blind := blind_spots(self._ledger, self._current()):
            heading = "There is no alarm, but the monitor could not measure its requirements:"
            raise AssertionError("\n- ".join(map(printable, [heading, *notes_of(blind)])))
        warn_about(current_caveats(self._ledger, self._current()))

    def to_dict(self) -> dict[str, Any]:
        """Return the monitor's whole state, as a dict that is ready for JSON.

        It holds the settings, the counts and what the reports show. :meth:`from_dict` resumes it.
        """
        state = self._ledger, self._current()
        return store_state(*state, blind_spots(*state), monitor_caveats(*state))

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
        ledger = restore_state(stored)
        monitor = cls(ledger.settings.requirements)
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
        settings = self._ledger.settings
        streams = self._streams or [Stream(at, tests, settings) for at in range(len(tests))]
        self._streams = []
        for stream in streams:
            stream.catch_up(self._ledger)
        self._streams = streams
        return streams

    def _record(self, vocabulary: Vocabulary, changes: list[PeriodCounts]) -> None:
        first_changed = self._ledger.record(vocabulary, changes)
        for stream, period in zip(self._streams, first_changed, strict=False):
            stream.rewind(period)

    def _alarm_names(self) -> list[str]:
        return [
            f"{stream.test.criterion.measures[condition]} of "
            f"{plain_name(self._ledger.vocabulary.groups[stream.position][group])} ({stream.test})"
            for stream in self._current()
            for condition, group in stream.alarms
        ]

    def __repr__(self) -> str:
        return f"FairnessMonitor(verdict={self.verdict!r}, n_periods={len(self._ledger.periods)})"
