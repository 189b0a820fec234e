"""The findings of any criterion that compares groups, once its estimates are known."""

from sklearn_wfair._caveats import Caveat
from sklearn_wfair._inference import PValue
from sklearn_wfair._inputs import plain_name
from sklearn_wfair._measure._compared_groups import ComparedGroups
from sklearn_wfair._measure._coverage import compared_share, omission_caveats
from sklearn_wfair._measure._findings import Findings, ProjectedSample
from sklearn_wfair.exceptions import UndefinedFairnessWarning


def group_findings(
    groups: ComparedGroups, projected: ProjectedSample, pvalue: PValue, *caveats: Caveat
) -> Findings:
    subgroups = groups.subgroups
    compared = subgroups.compared
    names = [plain_name(name) for name in subgroups.groups.names]
    compared_names = [names[code] for code in subgroups.groups.codes[compared]]
    about_estimates = groups.estimates.caveats(groups.contrasts, compared_names)
    gap, ratio = groups.widest_gap()
    return Findings(
        projected=projected,
        caveats=(*omission_caveats(subgroups), *caveats, *about_estimates),
        pvalue=pvalue,
        gap=gap,
        ratio=ratio,
        n_compared=round(subgroups.people.size[compared].sum()),
        share_compared=compared_share(subgroups),
        groups=groups,
    )


def nothing_to_compare(
    groups: ComparedGroups, projected: ProjectedSample, *caveats: Caveat
) -> Findings:
    subgroups = groups.subgroups
    partners = "two groups" if subgroups.reference is None else "the reference and another group"
    has = "rows from" if subgroups.has_value.all() else "a value for"
    text = f"No stratum has {has} {partners}, so there is nothing to compare."
    if subgroups.controls:
        text += " Bin the control features more coarsely."
    reason = Caveat(text, UndefinedFairnessWarning)
    return Findings(projected, (reason, *omission_caveats(subgroups), *caveats), groups=groups)
