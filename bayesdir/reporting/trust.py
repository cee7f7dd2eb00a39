"""Whether to trust a result: one judgement for each thing that was examined."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from bayesdir.reporting.wording import joined, percent
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.workflow.checking import PredictiveCheck
from bayesdir.workflow.comparison import Comparison
from bayesdir.workflow.mcse import MomentCheck
from bayesdir.workflow.selection import Selection, label

type Grade = Literal["pass", "caution", "fail"]

# EM and MCMC are said to agree when both of these shares are reached.
_SAME_LABEL, _INSIDE = 0.9, 0.8


class Judgement(NamedTuple):
    """The `text` on one `topic`. Unless it is a pass, `concern` says why in a clause."""

    topic: str
    grade: Grade
    text: str
    concern: str = ""


def verdict(judgements: list[Judgement]) -> tuple[Grade, str]:
    """Return the worst grade, and a sentence that names its causes."""
    concerns = {
        grade: list(dict.fromkeys(each.concern for each in judgements if each.grade == grade))
        for grade in ("fail", "caution")
    }
    if concerns["fail"]:
        return "fail", f"Do not rely on these numbers yet: {joined(concerns['fail'])}."
    if concerns["caution"]:
        return "caution", f"Use these results with care: {joined(concerns['caution'])}."
    return "pass", "None of the checks that were run gives a reason for doubt."


def judge_fit(fit: Any) -> Judgement:
    """Judge the computation behind a point fit, a posterior or a conjugate fit."""
    if isinstance(fit, ConjugateFit):
        if fit.method != "mcmc":
            return Judgement("Computation", "pass", "The posterior is in closed form.")
        if fit.problems:
            return Judgement("MCMC", "fail", " ".join(fit.problems), "NUTS has not converged")
        return Judgement("MCMC", "pass", "NUTS converged, with no divergent transitions.")
    return _judge_em(fit) if isinstance(fit, PointFit) else _judge_mcmc(fit)


def _judge_em(em: PointFit) -> Judgement:
    doubts = " ".join(em.doubts())
    if em.collapsed or not em.converged:
        concern = "a component collapsed in EM" if em.collapsed else "EM has not converged"
        return Judgement("EM", "fail", doubts, concern)
    if doubts:
        return Judgement("EM", "caution", doubts, "EM came with a warning")
    text = "EM converged."
    if em.starts > 1 and em.starts_at_optimum:
        text = (
            f"EM converged, and {em.starts_at_optimum} of {em.starts} starts reached this optimum."
        )
    elif em.starts > 1:
        text = (
            f"EM converged, at an optimum that split-and-merge found beyond all {em.starts} starts."
        )
    return Judgement("EM", "pass", text)


def _judge_mcmc(posterior: Posterior) -> Judgement:
    table, doubts = posterior.diagnostics, " ".join(posterior.doubts())
    free = table[table["label_free"]]
    if not posterior.converged:
        if (free["status"] == "ok").any() and not (free["status"] == "poor").any():
            doubts += " Predictions can be used, since every label-free quantity has converged."
        return Judgement(
            "MCMC", "fail", f"MCMC has not converged. {doubts}", "MCMC has not converged"
        )
    text = (
        f"The {len(posterior.draws)} chains converged: R-hat is at most {table['r_hat'].max():.3f} "
        f"and the effective sample size at least {table['ess_bulk'].min():,.0f}, counting "
        f"{free['r_hat'].notna().sum()} quantities that no relabelling changes."
    )
    if doubts:
        return Judgement("MCMC", "caution", f"{text} {doubts}", "MCMC came with a warning")
    return Judgement("MCMC", "pass", text)


def judge_selection(selection: Selection, k: int) -> Judgement:
    """Judge the choice of k, where the reported fit has `k` components."""
    topic, ks = "Choice of k", sorted(selection.fits)
    if len(ks) == 1:
        return Judgement(topic, "pass", f"Only k = {ks[0]} was tried.")
    text = f"{label(selection.criterion)} chose k = {selection.k} from {ks[0]} to {ks[-1]}"
    others = [
        f"{label(name)} prefers {pick}"
        for name, pick in selection.choices.items()
        if pick != selection.k
    ]
    text = text[0].upper() + text[1:]
    text += f", but {joined(others)}." if others else ", and every other criterion agrees."
    if selection.k != k:
        text += f" The fit reported here has {k}."
        return Judgement(topic, "caution", text, "the criterion prefers another k")
    if selection.k == ks[-1]:
        text += " That is the largest k tried, so try larger ones."
        return Judgement(topic, "caution", text, "a larger k may fit better")
    if others:
        return Judgement(topic, "caution", text, "the criteria disagree on k")
    return Judgement(topic, "pass", text)


def judge_comparison(comparison: Any) -> Iterator[Judgement]:
    """Judge whether the fits agree, and whether their scores can be believed."""
    if not isinstance(comparison, Comparison) or len(comparison.fits) < 2:
        return
    agree = (comparison.agreement["same_label"] >= _SAME_LABEL).all()
    if comparison.parameters is not None:
        inside = comparison.parameters["inside"].dropna()
        agree &= inside.empty or inside.mean() >= _INSIDE
    # Each fit's own warnings are judged apart from this.
    lines = [line for line in comparison.lines() if not line.startswith("Read with care")]
    if len(comparison.agreement) > 1:
        lowest = comparison.agreement["same_label"].min()
        lines.append(f"Any two partitions agree on at least {percent(lowest)} of the rows.")
    yield Judgement("Agreement", "pass" if agree else "caution", " ".join(lines), "the fits differ")
    scores = comparison.scores
    for name, rows in scores.loc[scores["scored_by"] == "PSIS-LOO", "high_pareto_k"].items():
        if rows:
            text = (
                f"The score of {name} is optimistic: Pareto k exceeds 0.7 for {rows:,} of the rows. "
                "bd.compare scores those by sampling without them."
            )
            yield Judgement("Scores", "caution", text, "a predictive score is optimistic")


def judge_check(check: Any) -> Iterator[Judgement]:
    """Judge draws against closed forms, and the data against its replicates."""
    moments = check.moments if isinstance(check, PredictiveCheck) else check
    if isinstance(moments, MomentCheck):
        match = "match" if moments.passed else "do not match"
        yield Judgement(
            "Closed forms",
            "pass" if moments.passed else "fail",
            f"Simulated moments {match} their exact formulas. {moments.verdict}",
            "simulated moments miss their formulas",
        )
    if isinstance(check, PredictiveCheck):
        passed = check.data.passed
        text = (
            f"The data {'looks' if passed else 'does not look'} like tables drawn from the fit, in "
            f"means, variances and covariances. {check.data.verdict}"
        )
        text += "" if passed else " More components or another family may fit better."
        concern = "the model does not reproduce the data's moments"
        yield Judgement("Fit to the data", "pass" if passed else "caution", text, concern)
