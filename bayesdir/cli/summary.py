"""What `bayesdir fit` prints: a short text, or one JSON object."""

from typing import Any

import pandas as pd

from bayesdir.cli.analysis import Analysis
from bayesdir.cli.printing import paragraphs, print_json, say
from bayesdir.results.display import number


def as_text(found: Analysis, warned: list[str], written: list[str]) -> None:
    """Print the findings, the components, and what was assumed. Warnings were printed already."""
    from bayesdir.reporting.findings import findings

    fit = found.fit
    priors = ["Priors: " + "; ".join(fit.priors) + "."] if fit.priors else []
    source = "EM estimates" if found.posterior is None else "posterior"
    blocks = [
        paragraphs(line for line in findings(**vars(found)) if line not in warned),
        f"Components ({source}):\n{fit.components().to_string(float_format=number)}",
        paragraphs(line for each in found.fits for line in each.headline()),
        paragraphs(note for note in [*fit.notes, *priors] if note not in warned),
        f"Wrote {', '.join(written)}." if written else "",
    ]
    say("\n\n".join(filter(None, blocks)))


def as_json(found: Analysis, warned: list[str], written: list[str]) -> None:
    """Print everything that was found. A step that was not taken is null."""
    fit = found.fit
    print_json(
        {
            "rows": fit.table.n_rows,
            "parts": fit.parts,
            "family": fit.family.name,
            "k": fit.k,
            "seed": fit.seed,
            "em": found.em and _em(found.em),
            "mcmc": found.posterior and _mcmc(found.posterior),
            "selection": found.selection and _selection(found.selection),
            "comparison": found.comparison and _comparison(found.comparison),
            "check": found.check and _check(found.check),
            "notes": fit.notes,
            "warnings": warned,
            "written": written,
        }
    )


def _common(fit: Any) -> dict[str, Any]:
    parameters = {"k": fit.k, "weights": fit.weights, "alpha": None, **fit.params}
    return parameters | {"converged": fit.converged, "priors": fit.priors, "seconds": fit.seconds}


def _em(fit: Any) -> dict[str, Any]:
    scores = {name: getattr(fit, name, None) for name in ("log_likelihood", "aic", "bic", "mdl")}
    return {"method": fit.method, **scores, **_common(fit)}


def _mcmc(fit: Any) -> dict[str, Any]:
    is_process = hasattr(fit, "cluster_counts")
    return _common(fit) | {
        "chains": fit.draws.shape[0],
        "draws": fit.draws.shape[1],
        "largest_r_hat": fit.diagnostics["r_hat"].max(),
        "smallest_ess": fit.diagnostics["ess_bulk"].min(),
        "cluster_counts": fit.cluster_counts().to_dict() if is_process else None,
        "summary": _records(fit.summary(), "parameter"),
    }


def _selection(selection: Any) -> dict[str, Any]:
    return {"criterion": selection.criterion, "table": _records(selection.table, "k")}


def _comparison(comparison: Any) -> dict[str, Any]:
    return {"scores": _records(comparison.scores, "fit"), **comparison.agreement.iloc[0]}


def _check(check: Any) -> dict[str, Any]:
    verdicts = {"moments_passed": check.moments.passed, "data_passed": check.data.passed}
    return {"passed": check.passed, **verdicts, "p_value": check.data.p_value}


def _records(frame: pd.DataFrame, index: str) -> list[Any]:
    return frame.reset_index(names=index).to_dict("records")
