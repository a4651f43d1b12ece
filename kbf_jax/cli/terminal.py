"""Summaries on standard output, and progress on standard error."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from kbf_jax import progress
from kbf_jax.report.wording import (
    VerbalScale,
    difference,
    disagreement,
    finding,
    format_factor,
    format_probability,
    format_reported,
    interval_test,
    printable,
    propositions,
    shorten,
    support,
)

if TYPE_CHECKING:
    from kbf_jax.api.classify import Classification
    from kbf_jax.api.comparison import Comparison
    from kbf_jax.api.lists import ListSystem, WeighedList
    from kbf_jax.api.ranking import Search
    from kbf_jax.api.result import Result
    from kbf_jax.api.system import System
    from kbf_jax.api.verify import Verification
    from kbf_jax.inference.diagnostics import Diagnosis

_ROWS, _CANDIDATES = 12, 5
_QUIET_SECONDS = 5


@contextmanager
def showing_progress() -> Iterator[None]:
    """A live bar in a terminal; in a log, a line every few seconds."""
    if not sys.stderr.isatty():
        last = time.monotonic()

        def line(step: str, done: int, total: int) -> None:
            nonlocal last
            if time.monotonic() - last > _QUIET_SECONDS:
                last = time.monotonic()
                print(step + (f" ({done:,} of {total:,})" if total > 1 else ""), file=sys.stderr)

        with progress.listening(line):
            yield
        return
    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=100)
        # A task that completes stops its clock, so it stays just short.
        with progress.listening(
            lambda step, done, total: bar.update(task, description=step, completed=99 * done / max(total, 1))
        ):
            yield


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 120)


def say(text: str, style: str | None = None) -> None:
    _console().print("\n".join(map(printable, text.split("\n"))), style=style, soft_wrap=True)


def heading(text: str) -> None:
    say(f"\n{text}\n{'=' * len(text)}", "bold")


def _table(headers: Sequence[str], rows: Iterable[Sequence[object]], total: int = 0) -> None:
    table = Table(*headers, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(shorten(str(cell), 60) for cell in row))
    say("")
    _console().print(table)
    say(f"... and {total - table.row_count:,} more in results.csv\n" if total > table.row_count else "")


def opening(result: Result) -> None:
    if notice := _refitted(result):
        say(notice + "\n", "bold")


def _refitted(result: Result) -> str:
    return result.settings.get("system", {}).get("refitted", "")


def closing(result: Result, out: Path) -> None:
    for note in result.notes:
        if note not in _refitted(result):
            say(f"Note: {note}")
    say(f"Report: {out / 'report.html'}", "bold")


def comparison(result: Comparison, scale: VerbalScale) -> None:
    if len(result.table) > 1:
        _pairs(result, scale)
    else:
        _case(result, scale)


def _pairs(result: Comparison, scale: VerbalScale) -> None:
    table = result.table
    if withheld := table["withheld"].sum():
        say(f"No factor is given for {withheld:,} of the pairs. results.csv says why.", "bold")
    say(f"{len(table):,} pairs. The largest factors, where above 1 favours a common source:")
    top = table.sort_values(["log10_bf", "log10_bf_calibrated"], ascending=False, kind="stable")[:_ROWS]
    rows = [
        (
            r.known,
            r.trace,
            format_reported(r.log10_bf, r.bound_reached),
            "not weighed" if r.withheld else support(r.log10_bf, r.model, scale, brief=True),
            "yes" * r.distinguishable,
        )
        for r in top.itertuples()
    ]
    _table(["known", "trace", "Bayes factor", "in words", "distinguishable"], rows, len(table))
    notes = table["notes"][table["notes"] != ""]
    if len(table) <= _ROWS:
        for text, own in table.loc[notes.index].groupby("notes", sort=False):
            pairs = "; ".join(f"{shorten(r.known, 30)} with {shorten(r.trace, 30)}" for r in own.itertuples())
            say(f"{pairs}: " * (len(own) < len(table)) + str(text), "bold")
    elif len(notes):
        say(f"results.csv has notes on {len(notes):,} of the pairs.")
    if result.interval_test:
        count = result.interval_test.disagrees.sum()
        disagrees = f"The interval test disagrees with the factor for {count:,} of the pairs."
        say(disagrees if count else "The interval test and the factor do not disagree on any pair.")


def _case(result: Comparison, scale: VerbalScale) -> None:
    (case,), mixed = result.table.itertuples(), bool(result.outcome.trace.counts[0] > 1)
    if found := difference(case.distinguishable, case.difference, case.differs_at, mixed):
        say(
            f"{found} {disagreement(case.distinguishable, case.log10_bf, case.bound_reached)}".strip() + "\n",
            "bold",
        )
    if case.withheld:
        say(case.notes, "bold")
        say(finding(case.log10_bf, case.model))
    else:
        for number, text in enumerate(propositions(case.model, case.known, case.trace, mixed), 1):
            say(f"Proposition {number}: {text}")
        factor = format_reported(case.log10_bf, case.bound_reached)
        say(f"\nBayes factor: {factor}  (log10 {case.log10_bf:.2f}, {case.model} model)", "bold")
        say(finding(case.log10_bf, case.model, scale, case.bound_reached, mixed))
        _basis(result)
    if result.blocks is not None:
        blocks = result.blocks[result.blocks["in_both_sets"]].itertuples()
        _table(
            ["block", "its own factor"],
            [(r.block, format_reported(r.log10_bf, r.bound_reached)) for r in blocks],
        )
    if result.interval_test:
        say(
            interval_test(case.interval_test, case.interval_test_disagrees),
            "bold" * case.interval_test_disagrees or None,
        )


def _basis(result: Comparison) -> None:
    """What a single case's factor rests on."""
    (case,) = result.table.itertuples()
    if case.notes:
        say(case.notes, "bold")
    if case.bound_reached:
        say(f"The {case.bound_reached} bound was reached: this population can validate nothing beyond it.")
    say(
        f"90% interval {format_factor(case.log10_bf_low)} to {format_factor(case.log10_bf_high)}; "
        f"bounds {format_factor(case.log10_lower_bound)} and {format_factor(case.log10_upper_bound)}; "
        f"held-out Cllr of system {result.system.name}: {result.bases[0].performance.figures['cllr']:.3f}."
    )
    if result.alternatives is None and case.model != "profile":
        say(
            f"Diagnostic only, not for reporting: raw log10 factor {case.log10_bf_raw:.2f} "
            f"± {case.log10_bf_raw_error:.2f}."
        )
    if result.alternatives is None:
        return
    others = [
        (r.model, "failed", "", "")
        if r.error
        else (
            r.model + " (reported)" * r.chosen,
            format_factor(r.log10_bf),
            f"{r.cllr:.3f}",
            f"{r.log10_bf_raw:.1f}",
        )
        for r in result.alternatives.itertuples()
    ]
    _table(["model", "Bayes factor", "Cllr", "raw log10 (diagnostic only)"], others)


def search(result: Search, scale: VerbalScale) -> None:
    table, prior = result.table, result.settings["prior_present"]
    say(
        f"{table['rank'].max():,} sources were searched, with a prior of {prior:g} that the source is among them."
    )
    shown = table[table["rank"] <= max(min(_ROWS // table["trace"].nunique(), _CANDIDATES), 1)][:_ROWS]
    rows = [
        (
            r.trace,
            r.rank,
            r.source,
            format_reported(r.log10_bf, r.bound_reached),
            format_probability(r.probability),
            "" if r.withheld else f"{r.expected_by_chance:.3g}",
        )
        for r in shown.itertuples()
    ]
    _table(["trace", "rank", "source", "Bayes factor", "probability", "expected by chance"], rows, len(table))


def validation(result: Result, scale: VerbalScale) -> None:
    say(
        "Cllr is 0 for a perfect method and 1 for a useless one. Misleading: same-source / different-source pairs."
    )
    rows = [
        (
            r.test,
            r.model,
            f"{r.cllr:.3f}",
            f"{r.cllr_low:.3f} to {r.cllr_high:.3f}",
            f"{r.cllr_min:.3f}",
            f"{r.eer:.1%}",
            f"{r.misleading_same:.1%} / {r.misleading_different:.1%}",
        )
        for r in result.table.itertuples()
    ]
    _table(["test", "model", "Cllr", "90% interval", "Cllr min", "EER", "misleading"], rows)
    if "comparisons" in result.data.inputs:
        (r,) = result.table.itertuples()
        say(
            f"The list justifies factors from {format_factor(r.log10_lower_bound)} to "
            f"{format_factor(r.log10_upper_bound)}."
        )


def list_system(result: ListSystem, scale: VerbalScale) -> None:
    say(f"System {result.name}, for {result.about['data']}.", "bold")
    validation(result, scale)
    _changes(result)


def weighed_list(result: WeighedList, scale: VerbalScale) -> None:
    table = result.table
    if withheld := table["withheld"].sum():
        say(f"No factor is given for {withheld:,} of the rows. results.csv says why.", "bold")
    say(
        f"Above 1 favours a common source. Held-out Cllr of system {result.system.name}: "
        f"{result.system.table['cllr'][0]:.3f}."
    )
    rows = [
        (
            number,
            format_reported(r["log10_bf"], r["bound_reached"]),
            "not weighed" if r["withheld"] else support(r["log10_bf"], "", scale, brief=True),
        )
        for number, r in enumerate(table[:_ROWS].to_dict("records"), 1)
    ]
    _table(["row", "Bayes factor", "in words"], rows, len(table))


def system(result: System, scale: VerbalScale) -> None:
    fitted = result.fitted
    say(
        f"System {result.name}: the {fitted.model} model, on {len(fitted.population.sizes):,} sources.",
        "bold",
    )
    say(f"The data are taken as {fitted.schema.description}.")
    say("Held-out figures. Cllr is 0 for a perfect method. Misleading: same-source / different-source pairs.")
    rows = [
        (
            f"{r.known_size} + {r.trace_size} {each.case_type.standing.description} {each.blocks}",
            f"{format_factor(r.log10_lower_bound)} to {format_factor(r.log10_upper_bound)}",
            f"{r.cllr:.3f}",
            f"{r.misleading_same:.1%} / {r.misleading_different:.1%}",
        )
        for r, each in zip(result.table[:_ROWS].itertuples(), fitted.validated, strict=False)
    ]
    _table(["sets", "bounds", "Cllr", "misleading"], rows, len(result.table))
    _changes(result)


def _changes(result: System | ListSystem) -> None:
    if result.changes is not None:
        say(f"Against system {result.settings['previous']['name']}:")
        changes = [
            (name, *("" if math.isnan(x) else f"{x:,.0f}" if x % 1 == 0 else f"{x:.3g}" for x in values))
            for name, *values in result.changes.itertuples(index=False)
        ]
        _table(list(result.changes.columns), changes)


def verification(result: Verification) -> None:
    if result:
        pairs = f"{result.pairs:,} pair{'s' * (result.pairs > 1)}"
        say(
            f"Verified: system {result.system} gives the recorded values for {pairs}, from the recorded inputs.",
            "bold",
        )
        return
    say("NOT VERIFIED", "bold")
    for each in result.differences:
        say(each)


def classification(result: Classification, scale: VerbalScale) -> None:
    best = result.table.loc[result.table.groupby("trace", sort=False)["probability"].idxmax()]
    rows = [
        (r.trace, "none: unlike every class", "")
        if r.unlike_every_class
        else (r.trace, r.source, format_probability(r.probability))
        for r in best[:_ROWS].itertuples()
    ]
    _table(["trace", "most probable class", "probability"], rows, len(best))


def two_stage(result: Result, scale: VerbalScale) -> None:
    table = result.table
    if untested := table["h"].isna().sum():
        say(f"No result is given for {untested:,} of the pairs. results.csv says why.", "bold")
    say(f"Pairs that are indistinguishable: {table['indistinguishable'].sum():,} of {len(table):,}.")
    rows = [
        (
            r.known,
            r.trace,
            f"{r.h:.2g}",
            f"{r.threshold:.2g}",
            "yes" if r.indistinguishable else "no",
            format_probability(r.match_probability, up=True),
        )
        for r in table.dropna(subset="h")
        .sort_values("h", ascending=False, kind="stable")[:_ROWS]
        .itertuples()
    ]
    _table(["known", "trace", "h", "threshold", "indistinguishable", "match probability"], rows, len(table))


def outliers(result: Result, scale: VerbalScale) -> None:
    flagged = result.table[result.table["outlier"]]
    say(f"Objects that stand out from the rest of their set: {len(flagged):,} of {len(result.table):,}.")
    if len(flagged):
        rows = [
            (r.Index + 1, r.source, f"{r.h:.2g}", f"{r.threshold:.2g}") for r in flagged[:_ROWS].itertuples()
        ]
        _table(["object", "set", "h", "threshold"], rows, len(flagged))


def diagnosis(checks: Diagnosis) -> None:
    summary = checks.summary if len(checks.summary) <= 40 else checks.summary.nlargest(40, "r_hat")
    rows = [
        (name, *(f"{x:.4g}" for x in values[:4]), f"{values[4]:.3f}", *(f"{x:.0f}" for x in values[5:]))
        for name, values in zip(summary.index, summary.to_numpy(), strict=True)
    ]
    _table(["parameter", *summary.columns], rows)
    if len(summary) < len(checks.summary):
        say(f"These are the {len(summary)} of {len(checks.summary):,} parameters with the highest R-hat.")
    passed = f"Passed: R-hat at most {checks.r_hat_limit:.3f}, ESS at least {checks.ess_limit:.0f}, no divergences."
    say("FAILED: " + "; ".join(checks.problems) if checks.problems else passed, "bold")
    if checks.fit is not None:
        shares = checks.fit["misfit"].groupby(["stratum", "type"], sort=False).agg(["sum", "size"])
        misfits = [
            f"{stratum} of {kind}" + f" ({failed} of {sets} known sets)" * (sets > 1)
            for (stratum, kind), failed, sets in shares[shares["sum"] > 0].itertuples()
        ]
        far = f"These mean squares are far from the model's: {'; '.join(misfits)}."
        say(f"Fit: {far if misfits else 'no mean square is far from what the model predicts.'}")
