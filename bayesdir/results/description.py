"""What a mixture's fit found, in sentences and in one table."""

from typing import Any

import numpy as np
import pandas as pd

from bayesdir.results.thinning import some_rows
from bayesdir.tables.wording import brief, counted, quoted, shortened
from bayesdir.workflow.display import number
from bayesdir.workflow.wording import joined, percent

_MOST_DESCRIBED = 6
_SURE = 0.9


def findings(fit: Any) -> list[str]:
    """Say how many components there are, what sets each apart and how clearly rows belong."""
    rows = f"The {counted(fit.table.n_rows, 'row')}"
    family = fit.family.title
    if fit.k == 1:
        found = [f"{rows} are described by a single {family} distribution.", _typical_row(fit)]
    else:
        shares = [percent(weight) for weight in fit.weights]
        weights = (
            f"of {joined(shares)}"
            if fit.k <= 6
            else f"from {percent(fit.weights.max())} down to {percent(fit.weights.min())}"
        )
        found = [
            f"{rows} are described by {fit.k} {family} components, with weights {weights}.",
            *_contrasts(fit),
            _separation(fit),
        ]
    return found


def component_table(fit: Any, most_parts: int) -> tuple[pd.DataFrame, str]:
    """Return a row of text for each component, and a remark if parts were left out."""
    real, profiles = fit.table.kind == "real", fit.profiles()
    columns = {"weight": [f"{weight:.1%}" for weight in fit.weights]}
    if not fit.is_point and fit.k > 1:
        ends = np.quantile(np.exp(fit.component_draws[..., 0]), [0.05, 0.95], axis=(0, 1))
        columns["90% interval"] = [f"{100 * low:.1f}-{high:.1%}" for low, high in ends.T]
    if "alpha" in fit.params and fit.family.tree is None:
        columns["precision"] = [brief(value) for value in fit.components().iloc[:, 1]]
    order = np.arange(len(fit.parts)) if real else np.argsort(-fit.weights @ profiles.to_numpy())
    shown = np.sort(order) if len(order) <= most_parts else order[:most_parts]
    means = profiles.iloc[:, shown].map(number if real else "{:.2%}".format)
    if real:
        covariances = fit.family.moments(fit.family.coordinates(fit.params), 1.0)[1]
        spreads = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))[:, shown]
        means += pd.DataFrame(spreads, means.index, means.columns).map(
            lambda sd: f" (sd {brief(sd)})"
        )
    means = means.rename(columns=lambda name: shortened(name, 40))
    table = pd.concat([pd.DataFrame(columns, index=profiles.index), means], axis=1)
    remark = f"The {'first' if real else 'largest'} {len(shown)} of {len(order):,} parts are shown."
    return table, remark if len(shown) < len(order) else ""


def _typical_row(fit: Any) -> str:
    mean = fit.profiles().to_numpy()[0]
    if fit.table.kind == "real":
        means = [f"{quoted(part)} {number(x)}" for part, x in zip(fit.parts, mean, strict=True)]
        return f"Its {'mean is' if len(means) <= 4 else 'first means are'} {joined(means[:4])}."
    largest = [f"{percent(mean[i])} {quoted(fit.parts[i])}" for i in np.argsort(-mean)[:3]]
    return f"On average a row is {joined(largest)}."


def _contrasts(fit: Any) -> list[str]:
    """Name the parts in which each heavy component lies furthest above and below the whole."""
    profiles = fit.profiles().to_numpy()
    overall = fit.weights @ profiles
    gaps = fit.family.embed(profiles) - fit.family.embed(overall[None])
    shown = number if fit.table.kind == "real" else percent
    if len(fit.parts) - (fit.table.kind != "real") == 1:
        means = joined([shown(mean) for mean in profiles[:, 0]])
        return [f"Their means of {quoted(fit.parts[0])} are {means}."]
    sentences = []
    for j in range(min(fit.k, _MOST_DESCRIBED)):
        ends = {"high": gaps[j].argmax(), "low": gaps[j].argmin()}
        traits = [
            f"{side} in {quoted(fit.parts[part])} "
            f"({shown(profiles[j, part])} against {shown(overall[part])} overall)"
            for side, part in ends.items()
            if (gaps[j, part] > 0) == (side == "high")
            and shown(profiles[j, part]) != shown(overall[part])
        ]
        sentences.append(f"Component {j} is {joined(traits or ['close to the overall mean'])}.")
    return sentences


def _separation(fit: Any) -> str:
    rows = some_rows(fit.table)
    sure = np.asarray(fit.predict_proba(rows)).max(axis=1) >= _SURE
    share = float(np.average(sure, weights=rows.weights))
    sampled = f"In a sample of {rows.n_rows:,}, " if rows.n_rows < fit.table.n_rows else ""
    overlap = ", so the components overlap heavily" if share < 0.5 else ""
    return (
        f"{sampled}{percent(share)} of the rows belong to one component with a probability of "
        f"{_SURE:.0%} or more{overlap}."
    )
