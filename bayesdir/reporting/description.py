"""What a fit found, in sentences and in one table."""

import numpy as np
import pandas as pd

from bayesdir.reporting.wording import family_name, joined, percent
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.display import number
from bayesdir.results.fit import MixtureFit
from bayesdir.results.posterior import Posterior
from bayesdir.results.process import DPPosterior
from bayesdir.results.thinning import some_rows
from bayesdir.tables.wording import brief, counted, quoted, shortened

_MOST_DESCRIBED = 6
_SURE = 0.9


def describe_mixture(fit: MixtureFit) -> list[str]:
    """Say how many components there are, what sets each apart and how clearly rows belong."""
    rows = f"The {counted(fit.table.n_rows, 'row')}"
    family = family_name(fit.family.name)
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
    if isinstance(fit, DPPosterior):
        found.append(describe_clusters(fit))
    return found


def describe_conjugate(fit: ConjugateFit) -> list[str]:
    """Say what the exact posterior makes of the largest parts."""
    mean, interval = fit.posterior.mean(), fit.posterior.interval()
    total = fit.sample_weight @ fit.counts.to_numpy().sum(axis=1)
    return [
        f"{total:,.0f} counts of {len(fit.parts):,} parts update the prior to an exact posterior.",
        *(
            f"{quoted(fit.parts[part])} has probability {percent(mean[part])} "
            f"(90% interval {percent(interval[part, 0])} to {percent(interval[part, 1])})."
            for part in np.argsort(-mean, kind="stable")[:_MOST_DESCRIBED]
        ),
    ]


def component_table(fit: MixtureFit, most_parts: int) -> tuple[pd.DataFrame, str]:
    """Return a row of text for each component, and a remark if parts were left out."""
    real, profiles = fit.table.kind == "real", fit.profiles()
    columns = {"weight": [f"{weight:.1%}" for weight in fit.weights]}
    if isinstance(fit, Posterior) and fit.k > 1:
        ends = np.quantile(np.exp(fit.component_draws[..., 0]), [0.05, 0.95], axis=(0, 1))
        columns["90% interval"] = [f"{100 * low:.1f}-{high:.1%}" for low, high in ends.T]
    if "alpha" in fit.params:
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


def _typical_row(fit: MixtureFit) -> str:
    mean = fit.profiles().to_numpy()[0]
    if fit.table.kind == "real":
        means = [f"{quoted(part)} {number(x)}" for part, x in zip(fit.parts, mean, strict=True)]
        return f"Its {'mean is' if len(means) <= 4 else 'first means are'} {joined(means[:4])}."
    largest = [f"{percent(mean[i])} {quoted(fit.parts[i])}" for i in np.argsort(-mean)[:3]]
    return f"On average a row is {joined(largest)}."


def _contrasts(fit: MixtureFit) -> list[str]:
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


def _separation(fit: MixtureFit) -> str:
    rows = some_rows(fit.table)
    sure = np.asarray(fit.predict_proba(rows)).max(axis=1) >= _SURE
    share = float(np.average(sure, weights=rows.weights))
    sampled = f"In a sample of {rows.n_rows:,}, " if rows.n_rows < fit.table.n_rows else ""
    overlap = ", so the components overlap heavily" if share < 0.5 else ""
    return (
        f"{sampled}{percent(share)} of the rows belong to one component with a probability of "
        f"{_SURE:.0%} or more{overlap}."
    )


def describe_clusters(fit: DPPosterior) -> str:
    """Say how many clusters a process occupies."""
    counts = fit.cluster_counts()
    low, high = np.quantile(fit.statistics["n_clusters"], [0.05, 0.95], method="inverted_cdf")
    return (
        f"That is one summary of a Dirichlet process, whose number of occupied clusters is most "
        f"often {counts.idxmax()} ({percent(counts.max())} of the draws; 90% interval {low} to "
        f"{high}). This count includes small passing clusters, and does not estimate a true k."
    )
