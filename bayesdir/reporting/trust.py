"""Whether to trust a result: one judgement for each thing that was examined."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from bayesdir.reporting.wording import joined
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.tables.wording import brief
from bayesdir.workflow.selection import Selection, label

type Grade = Literal["pass", "caution", "fail"]

# EM and MCMC are said to agree when both of these shares are reached.
_SAME_LABEL, _INSIDE = 0.9, 0.8
_OVERDISPERSED, _RARE = 1.5, 0.001


class Judgement(NamedTuple):
    """A short `text` on one `topic`, and its `grounds`. Unless it passes, `concern` says why."""

    topic: str
    grade: Grade
    text: str
    grounds: str = ""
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
            return Judgement(
                "MCMC", "fail", "Not converged.", " ".join(fit.problems), "NUTS has not converged"
            )
        return Judgement("MCMC", "pass", "NUTS converged, with no divergent transitions.")
    return _judge_em(fit) if isinstance(fit, PointFit) else _judge_mcmc(fit)


def judge_pooling(fit: Any) -> Iterator[Judgement]:
    """Judge whether the rows of a conjugate fit can share one vector of probabilities."""
    if not isinstance(fit, ConjugateFit):
        return
    counts = fit.counts.to_numpy()[fit.sample_weight > 0]
    counts = counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
    if min(counts.shape) < 2:
        return
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0) / counts.sum())
    pearson = np.sum((counts - expected) ** 2 / expected)
    freedom = (counts.shape[0] - 1) * (counts.shape[1] - 1)
    text = f"The rows vary {brief(pearson / freedom)} times as much as multinomial rows would."
    # The chi-squared law is rough for sparse counts, so a slight excess is let through.
    if pearson < _OVERDISPERSED * freedom or chdtrc(freedom, pearson) > _RARE:
        yield Judgement("Pooling", "pass", text)
    else:
        grounds = "The intervals are too narrow; a Dirichlet-multinomial mixture allows for that."
        yield Judgement("Pooling", "caution", text, grounds, "the rows differ too much to pool")


def _judge_em(em: PointFit) -> Judgement:
    doubts = " ".join(em.doubts())
    if em.collapsed:
        return Judgement("EM", "fail", "Collapsed.", doubts, "a component collapsed in EM")
    if not em.converged:
        return Judgement("EM", "fail", "Not converged.", doubts, "EM has not converged")
    score = f"k = {em.k}" if em.method == "variational" else f"BIC {em.bic:.2f}"
    text = f"Converged, with log-likelihood {em.log_likelihood:.2f} and {score}."
    if doubts:
        return Judgement("EM", "caution", text, doubts, "EM came with a warning")
    search = (
        f"{em.starts_at_optimum} of {em.starts} starts reached this optimum."
        if em.starts_at_optimum
        else f"Split-and-merge improved on all {em.starts} starts."
    )
    return Judgement("EM", "pass", text, search if em.starts > 1 else "")


def _judge_mcmc(posterior: Posterior) -> Judgement:
    table, doubts = posterior.diagnostics, " ".join(posterior.doubts())
    free = table[table["label_free"]]
    if not posterior.converged:
        text = "Not converged."
        if (free["status"] == "ok").any() and not (free["status"] == "poor").any():
            text = "The components have not converged, though predictions have and can be used."
        return Judgement("MCMC", "fail", text, doubts, "MCMC has not converged")
    text = (
        f"Converged, with R-hat at most {table['r_hat'].max():.3f} and at least "
        f"{table['ess_bulk'].min():,.0f} effective draws."
    )
    if doubts:
        return Judgement("MCMC", "caution", text, doubts, "MCMC came with a warning")
    grounds = f"That covers {free['r_hat'].notna().sum()} quantities that no relabelling changes."
    return Judgement("MCMC", "pass", text, grounds)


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
        return Judgement(topic, "caution", text, concern="the criterion prefers another k")
    if selection.k == ks[-1]:
        text += " That is the largest k tried."
        return Judgement(topic, "caution", text, concern="a larger k may fit better")
    if others:
        return Judgement(topic, "caution", text, concern="the criteria disagree on k")
    return Judgement(topic, "pass", text)


def judge_comparison(comparison: Any) -> Iterator[Judgement]:
    """Judge whether the fits agree, and whether their scores can be believed."""
    if not hasattr(comparison, "agreement") or len(comparison.fits) < 2:
        return
    same, pairs = comparison.agreement["same_label"].min(), len(comparison.agreement)
    parameters = comparison.parameters
    inside = pd.Series() if parameters is None else parameters["inside"].dropna()
    sentences = [f"Partitions agree on {same:.1%} of the rows{'' if pairs == 1 else ' or more'}."]
    if all(fit.k == 1 for fit in comparison.fits.values()):
        sentences = []
    if len(inside):
        sentences.insert(
            0,
            f"EM is in the {comparison.probability:.0%} posterior interval for "
            f"{inside.sum():,} of {len(inside):,} parameters.",
        )
    if sentences:
        agree = same >= _SAME_LABEL and (inside.empty or inside.mean() >= _INSIDE)
        grade: Grade = "pass" if agree else "caution"
        yield Judgement("Agreement", grade, " ".join(sentences), concern="the fits differ")
    if comparison.scores["elpd"].notna().all():
        yield _judge_scores(comparison)


def _judge_scores(comparison: Any) -> Judgement:
    text = next(line for line in comparison.lines() if "predicts best" in line)
    scores = comparison.scores
    doubtful = scores[(scores["scored_by"] == "PSIS-LOO") & (scores["high_pareto_k"] > 0)]
    if doubtful.empty:
        return Judgement("Prediction", "pass", text)
    grounds = (
        f"The score of {joined(doubtful.index)} is optimistic: Pareto k exceeds 0.7 for "
        f"{doubtful['high_pareto_k'].max():,} of the rows. bd.compare samples without those."
    )
    return Judgement("Prediction", "caution", text, grounds, "a predictive score is optimistic")


def judge_check(check: Any) -> Iterator[Judgement]:
    """Judge draws against closed forms and, for a mixture, the data against its replicates."""
    if check is None:
        return
    moments = getattr(check, "moments", check)
    missed = "miss" if len(moments.failures) else "cannot be confirmed by"
    claim = f"moments {'match' if moments.passed else missed} their exact formulas"
    yield Judgement(
        "Closed forms",
        "pass" if moments.passed else "fail",
        f"Simulated {claim}.",
        _without_grade(moments.verdict),
        f"simulated {claim}",
    )
    if moments is check:
        return
    passed = check.data.passed
    yield Judgement(
        "Fit to the data",
        "pass" if passed else "caution",
        f"The fit {'reproduces the' if passed else 'misses some of the'} data's means, variances "
        "and covariances.",
        _without_grade(check.data.verdict)
        + ("" if passed else " More components or another family may fit better."),
        "the model does not reproduce the data's moments",
    )


def _without_grade(verdict: str) -> str:
    text = verdict.removeprefix("Passed: ").removeprefix("Failed: ")
    return text[0].upper() + text[1:]
