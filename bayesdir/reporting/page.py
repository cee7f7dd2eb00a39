"""One self-contained HTML page that reports an analysis."""

import warnings
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from bayesdir import __version__
from bayesdir.errors import DataError, FitWarning
from bayesdir.reporting import trust
from bayesdir.reporting.analysis import Analysis
from bayesdir.reporting.evidence import evidence
from bayesdir.reporting.methods import methods, python_lines
from bayesdir.reporting.wording import column_noun, family_name
from bayesdir.results.atomic import atomic_write, check_writable
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.fit import MixtureFit
from bayesdir.results.posterior import Posterior
from bayesdir.tables.wording import counted
from bayesdir.workflow import checking
from bayesdir.workflow.comparison import compare
from bayesdir.workflow.selection import Selection


def report(
    path: str | PathLike[str],
    *fits: Any,
    selection: Selection | None = None,
    comparison: Any = None,
    check: Any = None,
    command: str | None = None,
    title: str | None = None,
) -> Path:
    """Write what was found, whether to trust it and the evidence to one HTML file.

    The file needs no network and no scripts, and replaces `path` only when it is complete.

    Parameters
    ----------
    fits : point fits, posteriors or conjugate fits of the same rows, and at most one `Selection`
        The first posterior is described, or else the first point fit. All are compared.
    selection : the result of `select_k`, whose best fit stands in if no point fit is given
    comparison, check : the results of `compare` and `check`, which are computed if left out
        The comparison is then made with `refit=False`, and any high Pareto k is reported.
    command : the command that reproduces the report; by default, lines of Python are shown
    title : the page's heading

    Examples
    --------
    >>> import bayesdir as bd, tempfile
    >>> em = bd.Mixture(1).fit_em(bd.datasets.load("skye_lavas"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     bd.report(f"{folder}/lavas.html", em).name
    'lavas.html'
    """
    if not isinstance(path, str | PathLike):
        raise DataError("report takes the path first, as in report('report.html', em, post).")
    check_writable(path)
    listed, selection = _sort_out(fits, selection)
    analysis = _complete(listed, selection, comparison, check)
    page = _render(
        analysis,
        title,
        command=command,
        python=None if command else python_lines(listed, selection, Path(path).name),
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return Path(path).expanduser()


def _is_posterior(fit: Any) -> bool:
    return isinstance(fit, Posterior) or fit.method in ("mcmc", "exact")


def _sort_out(given: tuple[Any, ...], selection: Any) -> tuple[list[Any], Selection | None]:
    """Return the fits, with the selection's best if none is a point fit, and the selection."""
    given = tuple(dict.fromkeys(_known(each) for each in (*given, selection) if each is not None))
    selections = [each for each in given if isinstance(each, Selection)]
    fits = [each for each in given if not isinstance(each, Selection)]
    if len(selections) > 1:
        raise DataError("A report takes one selection. Write a report for each.")
    if selections and all(map(_is_posterior, fits)):
        fits.insert(0, selections[0].best)
    if not fits:
        raise DataError("There is nothing to report. Pass a fit, as in report(path, em, post).")
    return fits, next(iter(selections), None)


def _known(result: Any) -> Any:
    if not isinstance(result, MixtureFit | ConjugateFit | Selection):
        raise DataError(
            f"A {type(result).__name__} cannot be reported. Pass fits of a Mixture, DPMixture or "
            "Conjugate, or a selection; a comparison or check goes in by keyword."
        )
    return result


def _complete(fits: list[Any], selection: Any, comparison: Any, check: Any) -> Analysis:
    """Choose the fits to describe, and compute what was not given."""
    em = next((fit for fit in fits if not _is_posterior(fit)), None)
    posteriors = [fit for fit in fits if _is_posterior(fit)]
    sampled = [fit for fit in posteriors if isinstance(fit, Posterior) or fit.method == "mcmc"]
    posterior = next(iter(sampled or posteriors), None)
    lead = em if posterior is None else posterior
    if comparison is None and len(fits) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)  # the page says the same
            comparison = compare(*fits, refit=False)
    if check is None and (lead.table.n_rows > 1 if isinstance(lead, MixtureFit) else sampled):
        check = checking.check(lead)
    return Analysis(em, posterior, selection, comparison, check)


def _title(fit: Any) -> str:
    if isinstance(fit, ConjugateFit):
        return "Conjugate analysis of counts"
    family = family_name(fit.family.name)
    if hasattr(fit.model, "k"):
        return f"{family[0].upper()}{family[1:]} mixture, k = {fit.k}"
    return f"Dirichlet process mixture of {family} components"


def _render(analysis: Analysis, title: str | None, **fields: Any) -> str:
    lead, judgements = analysis.lead, analysis.judgements()
    if isinstance(lead, ConjugateFit):
        rows, notes, priors = len(lead.counts), [], [f"probabilities ~ {lead.prior!r}"]
    else:
        rows, notes, priors = lead.table.n_rows, lead.notes, list(lead.priors)
    model = _title(lead)
    facts = [counted(rows, "row"), counted(len(lead.parts), column_noun(lead)), str(date.today())]
    grade, verdict = trust.verdict(judgements)
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title or model,
        facts=[model, *facts] if title else facts,
        version=__version__,
        found=analysis.found(),
        grade=grade,
        verdict=verdict,
        judgements=judgements,
        sections=evidence(analysis),
        notes=notes,
        priors=priors,
        methods=methods(analysis),
        **fields,
    )
