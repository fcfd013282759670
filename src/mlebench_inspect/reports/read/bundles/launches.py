"""A bundle's runs for a report, as far as its own records bear them out."""

from pathlib import Path

from mlebench_inspect._util.text import counted, printable
from mlebench_inspect.reports.read.bundles.archive import Bundle, BundleError
from mlebench_inspect.reports.read.bundles.caveats import caveats, in_a_label
from mlebench_inspect.reports.read.bundles.claims import ClaimedRun, recorded_settings
from mlebench_inspect.reports.runs.pooling import LaunchResults


def read_bundle(path: Path) -> list[LaunchResults]:
    """A launch for each run. The setting `bundle` keeps it from being pooled with another author's."""
    with Bundle.open(path) as bundle:
        return [_launch(run) for run in ClaimedRun.all_in(bundle)]


def _launch(run: ClaimedRun) -> LaunchResults:
    path, claim = run.bundle.path, run.claim
    place = f"{path}, run {run.number}" if len(run.bundle.manifest.runs) > 1 else str(path)
    contradictions = run.contradictions()
    untrue = [each for each in contradictions if not each.is_omission]
    if untrue:
        raise BundleError(
            printable(
                f"{place} contradicts itself in {counted(len(untrue), 'way')}, such as in {untrue[0]} "
                "`mlebench check` names them all. Leave it out, or ask its author to export it again."
            )
        )
    caveat = in_a_label(caveats(claim, run.outcomes))
    notes = ["A bundle's figures are as its author claims them. `mlebench check` grades its files again."]
    if claim.name != " + ".join(filter(None, (claim.model, claim.scaffold))):
        notes.append(f"Its author chose the name. The run is of {claim.model or 'no model'} with {claim.scaffold}.")
    if caveat:
        notes.append(f"The bundle's records say: {caveat}.")
    notes += [f"Its claim says less than its records, which are shown, in {each}" for each in contradictions]
    notes += [f"Its author's note: {note}" for note in claim.notes]
    if contradictions:
        caveat = "; ".join(filter(None, [caveat, "not as claimed"]))
    settings = claim.settings | recorded_settings(run.outcomes) | {"bundle": place}
    return LaunchResults(
        claim.model, claim.scaffold, settings, run.outcomes, claim.name, notes, planned=claim.study, caveat=caveat
    )
