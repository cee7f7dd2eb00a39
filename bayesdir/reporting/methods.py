"""How a result was made: a methods paragraph, and Python that makes it again."""

import inspect
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from typing import Any

import numpy as np

from bayesdir import __version__
from bayesdir.distributions.prior import SimplexDistribution
from bayesdir.reporting.analysis import Analysis
from bayesdir.reporting.wording import column_noun, family_name, joined
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.diagnostics import ESS_LIMIT, R_HAT_LIMIT
from bayesdir.results.point import PointFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.process import DPPosterior
from bayesdir.tables.wording import counted
from bayesdir.workflow.selection import Selection, label

_TABLES = {"proportions": "proportions", "counts": "counts", "real": "measurements"}


def methods(analysis: Analysis) -> str:
    """Return a paragraph that says what was done, for a paper."""
    sampled = any(isinstance(fit, Posterior) or fit.method == "mcmc" for fit in analysis.fits)
    libraries = ["PyMC", "ArviZ"] if sampled else []
    software = [f"bayesdir {__version__}", *(f"{name} {version(name)}" for name in libraries)]
    steps = _conjugate(analysis) if isinstance(analysis.lead, ConjugateFit) else _mixture(analysis)
    return " ".join([*steps, f"The analysis used {joined(software)}."])


def _conjugate(analysis: Analysis) -> list[str]:
    lead = analysis.lead
    steps = [
        f"Counts of {len(lead.parts):,} parts in {counted(len(lead.counts), 'row')} were modelled "
        "as multinomial with one vector of probabilities. Its prior is conjugate, so the posterior "
        "was found in closed form. Intervals are equal-tailed."
    ]
    if lead.method == "mcmc":
        chains, draws = lead.draws.shape[:2]
        steps.append(
            f"It was also sampled by NUTS ({counted(chains, 'chain')} of {draws:,} draws), and the "
            "sampled moments were set against the exact ones in units of Monte Carlo error."
        )
    return steps


def _mixture(analysis: Analysis) -> list[str]:
    lead, selection = analysis.lead, analysis.selection
    family = family_name(lead.family.name)
    model = (
        f"a mixture of {counted(lead.k, f'{family} component')}"
        if hasattr(lead.model, "k")
        else f"a Dirichlet process mixture of {family} components, in truncated stick-breaking form"
    )
    weighted = "" if lead.table.weights is None else " with sample weights"
    steps = [
        f"A table of {_TABLES[lead.table.kind]} ({counted(lead.table.n_rows, 'row')}{weighted}, "
        f"{counted(len(lead.parts), column_noun(lead))}) was modelled as {model}."
    ]
    if selection is not None and len(selection.fits) > 1:
        steps.append(
            f"Mixtures with k from {min(selection.fits)} to {max(selection.fits)} were ranked by "
            f"the {label(selection.criterion)} criterion."
        )
    if analysis.em is not None:
        steps.append(_estimation(analysis.em))
    if analysis.posterior is not None:
        steps.append(_sampling(analysis.posterior))
    if analysis.comparison is not None:
        scored = analysis.comparison.scores["scored_by"]
        ways = "; ".join(f"{name}: {way}" for name, way in scored.items())
        steps.append(f"Fits were compared by their out-of-sample log predictive density ({ways}).")
    if analysis.check is not None:
        steps.append(
            "Means, variances and covariances were checked against "
            f"{analysis.check.scope.rstrip('.')}, drawn from the fit."
        )
    return steps


def _estimation(em: PointFit) -> str:
    if em.method == "variational":
        return "A point estimate was found by variational EM, with Beta factors for the sticks."
    what = "Maximum-likelihood" if em.method == "ml" else "Maximum a posteriori"
    search = f" from {em.starts} starts, refined by split-and-merge" if em.starts > 1 else ""
    return f"{what} estimates were found by EM{search}."


def _sampling(posterior: Posterior) -> str:
    chains, draws = posterior.draws.shape[:2]
    summary = (
        f"The {posterior.truncation} sticks were summarised by the partition with the lowest "
        "expected variation of information that was found."
        if isinstance(posterior, DPPosterior)
        else "Draws were relabelled before they were summarised."
    )
    return (
        f"The posterior was sampled with {posterior.sampler}, in {counted(chains, 'chain')} of "
        f"{draws:,} draws after tuning. {summary} Convergence required a rank-normalised R-hat of "
        f"at most {R_HAT_LIMIT} and a bulk effective sample size of at least {ESS_LIMIT}. "
        "Intervals are equal-tailed."
    )


def python_lines(fits: list[Any], selection: Selection | None, file_name: str) -> str:
    """Return Python that fits `data` in the same ways and writes the report."""
    lines, names = ["import bayesdir as bd", ""], []
    if selection is not None:
        lines.append(f"selection = {_selection_call(selection)}")
        names.append("selection")
    for fit in fits:
        if selection is None or fit is not selection.best:
            stem = "post" if isinstance(fit, Posterior) or fit.method in ("mcmc", "exact") else "em"
            names.append(f"{stem}{len(names) + 1}" if stem in names else stem)
            lines.append(f"{names[-1]} = {_fit_call(fit)}")
    return "\n".join([*lines, f"bd.report({file_name!r}, {', '.join(names)})"])


def _selection_call(selection: Selection) -> str:
    best, ks = selection.best, sorted(selection.fits)
    settings = _changed(best.model) | _run_settings(best) | {"criterion": selection.criterion}
    del settings["k"]
    if "cv" not in selection.table:
        settings["folds"] = None
    span = range(ks[0], ks[-1] + 1)
    return _call("bd.select_k", ["data", repr(span if ks == list(span) else ks)], settings)


def _fit_call(fit: Any) -> str:
    if isinstance(fit, ConjugateFit):
        settings: dict[str, Any] = {}
        if (fit.sample_weight != 1).any():
            settings["sample_weight"] = _Name("weights")
        if fit.method == "mcmc":
            settings |= {"draws": fit.draws.shape[1], "chains": len(fit.draws)}
        verb = "fit_exact" if fit.method == "exact" else f"fit_{fit.method}"
        return _call(f"bd.Conjugate({_source(fit.prior)}).{verb}", ["data"], settings)
    model = _call(f"bd.{type(fit.model).__name__}", [], _changed(fit.model))
    settings = _run_settings(fit)
    if isinstance(fit, PointFit) and hasattr(fit.model, "k") and fit.k > 1:
        settings["starts"] = fit.starts
    return _call(
        f"{model}.fit_{'mcmc' if isinstance(fit, Posterior) else 'em'}", ["data"], settings
    )


def _run_settings(fit: Any) -> dict[str, Any]:
    settings: dict[str, Any] = {"seed": fit.seed}
    if fit.table.weights is not None:
        settings["sample_weight"] = _Name("weights")
    if isinstance(fit, Posterior):
        settings |= {"draws": fit.draws.shape[1], "chains": len(fit.draws)}
        return settings | ({"sampler": "nuts"} if fit.sampler == "nutpie" else {})
    return settings | ({"estimate": "map"} if fit.method == "map" else {})


def _changed(model: Any) -> dict[str, Any]:
    """Return a model's settings that differ from the defaults."""
    defaults = inspect.signature(type(model)).parameters
    return {
        name: value
        for name, value in model.settings().items()
        if _source(value) != _source(defaults[name].default)
    }


class _Name(str):
    """A variable that the reader supplies."""

    __repr__ = str.__str__


def _call(function: str, positional: list[str], settings: dict[str, Any]) -> str:
    named = [f"{name}={_source(value)}" for name, value in settings.items()]
    return f"{function}({', '.join([*positional, *named])})"


def _source(value: Any) -> str:
    """Return Python that evaluates to a setting."""
    if isinstance(value, SimplexDistribution):
        return _call(f"bd.{type(value).__name__}", [], dict(value.params))
    if is_dataclass(value):
        given = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
        return _call(f"bd.{type(value).__name__}", [], given)
    return repr(np.asarray(value).tolist() if hasattr(value, "__array__") else value)
