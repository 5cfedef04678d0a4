"""Judge a run's metrics against its profile's claims, and show the result."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from rich.console import Console

from ..errors import printable
from ..manifest import Claim
from .record import ClaimResult, RunRecord
from .scores import Scores

_STYLES = {"passed": "green", "failed": "bold red"}


def judge(claim: Claim, record: RunRecord, changed_settings: Sequence[str]) -> ClaimResult:
    value = record.metrics.get(claim.metric)
    status: Literal["passed", "failed", "not_applicable"] = "not_applicable"
    reason = None
    if record.data.get("fingerprint") != claim.data:
        reason = "other data"
    elif changed_settings:
        reason = f"changed {', '.join(changed_settings)}"
    else:
        status = "passed" if _within_bound(claim, value) else "failed"
    return ClaimResult(
        metric=claim.metric,
        at_least=claim.at_least,
        at_most=claim.at_most,
        source=claim.source,
        value=value,
        status=status,
        reason=reason,
    )


def _within_bound(claim: Claim, value: float | None) -> bool:
    low = -math.inf if claim.at_least is None else claim.at_least
    high = math.inf if claim.at_most is None else claim.at_most
    return value is not None and math.isfinite(value) and low <= value <= high


def describe_bound(claim: Claim | ClaimResult) -> str:
    return (
        f"at most {claim.at_most:g}" if claim.at_least is None else f"at least {claim.at_least:g}"
    )


def result_rows(record: RunRecord) -> Iterator[list[str]]:
    """Every metric and its value, beside each claim made about it and its result."""
    for metric in dict.fromkeys([*record.metrics, *(claim.metric for claim in record.claims)]):
        value = record.metrics.get(metric)
        missing = "not a number" if metric in record.metrics else "not measured"
        shown = missing if value is None else f"{value:.6g}"
        claims = [claim for claim in record.claims if claim.metric == metric]
        if not claims:
            yield [metric, shown, "", ""]
        for claim in claims:
            result = claim.status.replace("_", " ") + (f": {claim.reason}" if claim.reason else "")
            yield [metric, shown, describe_bound(claim), result]


def print_results(record: RunRecord, console: Console) -> None:
    """The closing table."""
    from rich.table import Table
    from rich.text import Text

    table = Table("metric", "value", "claim", "result", title=f"{record.recipe}: {record.profile}")
    for *cells, result in result_rows(record):
        table.add_row(*cells, Text(result, _STYLES.get(result, "dim")))
    if table.rows:
        console.print(table)
    for sentence in describe_scores(record.scores) if record.scores else []:
        console.print(printable(sentence), soft_wrap=True)


def describe_scores(scores: Scores) -> list[str]:
    """How far the test score can be trusted."""
    size = f"The test has {scores.examples:,} examples."
    if scores.interval:
        low, high = scores.interval
        size += f" The 95% interval of {scores.metric} is {low:.4g} to {high:.4g}."
    trivial = f"The trivial answer, always {scores.trivial_answer},"
    score = scores.trivial_score
    trivial += " has no score." if score is None else f" scores {round(score, 4) + 0:.4g}."
    if not scores.beats_trivial:
        trivial += " On this test the model is no better than the trivial answer"
        trivial += ", beyond what chance could give." if scores.leads else "."
    weakest = ", ".join(
        f"{each.name} (F1 {each.f1:.2f}, {each.right:,} of {each.examples:,} found)"
        for each in scores.weakest
    )
    return [size, trivial, *([f"Weakest classes: {weakest}."] if weakest else [])]
