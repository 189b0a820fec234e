"""A monitor's report, for a reader who is not a statistician."""

import numpy as np

from sklearn_wfair._monitor._format import StoredAlarm, StoredMonitor, open_monitor
from sklearn_wfair._monitor._plot import monitor_panels
from sklearn_wfair._monitor._views import MonitoredView, monitored_views, shown
from sklearn_wfair._rendering import Document, Section, Summary, TextTable, decimal, printable

_MOST_PLOTTED = 12


def monitor_document(summary: Summary) -> Document:
    stored = open_monitor(summary)
    views = monitored_views(stored)
    alpha = stored["options"]["alpha"]
    sentences = _alarm_sentences(views)
    if sentences:
        headline = "Alarm" if len(sentences) == 1 else f"{len(sentences)} alarms"
        finding = "The decisions have broken a requirement by more than chance explains."
    elif stored["blind_spots"]:
        headline = "The monitor is not testing"
        finding = "There is no alarm, but a breach could go unseen, so its gate fails."
    elif any(view.stored["last_compared"] is not None for view in views):
        headline = "No breach found so far"
        finding = (
            "That is no evidence that the requirements hold: a small or recent breach takes time "
            "to show."
        )
    else:
        headline = "Nothing tested yet"
        finding = "No breach has been found so far, since no groups have been compared."
    sections = [_test_section(view, alpha, at < _MOST_PLOTTED) for at, view in enumerate(views)]
    return Document(
        title="Fairness monitor",
        headline=headline,
        finding=finding,
        tone="violated" if sentences or stored["blind_spots"] else "",
        scope=_scope(stored, views),
        facts=[("Tested", _extent(view)) for view in views],
        sentences=[*sentences, *stored["blind_spots"]],
        sections=[*sections, *_corrections_section(stored), _method_section(alpha)],
        notes=[note for note in stored["notes"] if note not in stored["blind_spots"]],
        options=stored["options"],
        versions=stored["versions"],
    )


def alarm_message(summary: Summary) -> str:
    """Why a gate fails."""
    sentences = _alarm_sentences(monitored_views(open_monitor(summary)))
    return "\n- ".join(["The fairness monitor has raised an alarm:", *map(printable, sentences)])


def _scope(stored: StoredMonitor, views: list[MonitoredView]) -> str:
    if not stored["periods"]:
        return ""
    periods = views[0].all_periods
    n_people = sum(map(sum, stored["tests"][0]["counts"]))
    if len(periods) == 1:
        return f"{n_people:,} decisions in the period {periods[0]}."
    return (
        f"{n_people:,} decisions in {len(periods):,} periods, from {periods[0]} to {periods[-1]}."
    )


def _extent(view: MonitoredView) -> str:
    last = view.stored["last_compared"]
    if last is None:
        return f"{view.name}, in no period yet."
    n_later = len(view.all_periods) - 1 - last
    later = f", and not in the {n_later:,} after it" if n_later else ""
    return f"{view.name}, up to the period {view.all_periods[last]}{later}."


def _corrections_section(stored: StoredMonitor) -> list[Section]:
    corrections = stored["corrections"]
    if not corrections:
        return []
    columns = {
        "period": [shown(each["period"]) for each in corrections],
        "people before": [f"{each['n_before']:,}" for each in corrections],
        "after": [f"{each['n_after']:,}" for each in corrections],
    }
    paragraphs = [
        "These periods were replaced or filled in, in this order, and the history was replayed."
    ]
    paragraphs += [
        f"With the correction of {shown(each['period'])}, this alarm was withdrawn: {alarm}."
        for each in corrections
        for alarm in each["withdrawn"]
    ]
    return [Section("Corrections", paragraphs, [TextTable.of_columns(columns, 1)])]


def _alarm_sentences(views: list[MonitoredView]) -> list[str]:
    alarms = [(view, alarm) for view in views for alarm in view.alarms]
    return [_alarm_sentence(*pair) for pair in sorted(alarms, key=lambda pair: pair[1]["period"])]


def _alarm_sentence(view: MonitoredView, alarm: StoredAlarm) -> str:
    rates = view.rates(slice(alarm["since"], alarm["period"] + 1))[alarm["condition"]]
    measure = view.criterion.measures[alarm["condition"]]
    start = f"in about the period {view.periods[alarm['since']]}"
    if alarm["since"] == 0:
        start = "at or before the start of monitoring"
    return (
        f"{view.name}: an alarm for {view.groups[alarm['group']]} in the period "
        f"{view.periods[alarm['period']]}. The breach began {start}. From then to the alarm, that "
        f"group's {measure} was {decimal(rates[alarm['group']])}, "
        f"against {decimal(rates[alarm['reference']])} for {view.groups[alarm['reference']]}."
    )


def _test_section(view: MonitoredView, alpha: float, has_plots: bool) -> Section:
    if not view.periods:
        return Section(view.name, ["Not tested yet: it awaits the labels of the first period."])
    size = view.counts[0].sum(axis=0)
    overall = view.rates(slice(None))
    latest = view.rates(slice(-1, None))
    alarmed = {
        (alarm["condition"], alarm["group"]): view.periods[alarm["period"]] for alarm in view.alarms
    }
    places = list(np.ndindex(size.shape))
    columns = {"group": [view.groups[group] for _, group in places]}
    if len(view.criterion.measures) > 1:
        columns["rate"] = [view.criterion.measures[condition] for condition, _ in places]
    n_names = len(columns)
    columns |= {
        "n": [f"{size[place]:,}" for place in places],
        "all periods": [decimal(overall[place]) for place in places],
        "last period": [decimal(latest[place]) for place in places],
        "alarm": [alarmed.get(place, "none") for place in places],
    }
    measures = " and ".join(view.criterion.measures)
    paragraph = f"Each group's {measures}, up to the period {view.periods[-1]}."
    panels = list(monitor_panels(view, alpha).values()) if has_plots else []
    return Section(view.name, [paragraph], [TextTable.of_columns(columns, n_names)], panels=panels)


def _method_section(alpha: float) -> Section:
    paragraphs = [
        "Groups are compared within each period, so the overall rate and the mix of groups may "
        "drift. Each period multiplies the evidence by a factor whose average is at most 1 while "
        "the requirement holds. A fresh product starts in every period, and the one that has grown "
        "most gives the estimated start of a breach. An alarm stays unless the data are corrected.",
        f"If every requirement holds in every period, the chance of ever raising an alarm is at "
        f"most {alpha:.3g}, however long the monitor runs. The rates beside an alarm tend to "
        "overstate the breach, since they are those that set it off.",
        "People are taken to be independent, and new unless marked as returning. Where they are "
        "marked, the products use new people only, and each period is also tested alone. "
        "The result describes decisions: it shows neither a cause nor compliance with any law.",
    ]
    return Section("Method", paragraphs, page_only=True)
