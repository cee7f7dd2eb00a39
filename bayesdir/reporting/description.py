"""What a fit found, in sentences."""

import numpy as np

from bayesdir.reporting.wording import family_name, joined, percent
from bayesdir.results.conjugate import ConjugateFit
from bayesdir.results.display import number
from bayesdir.results.fit import MixtureFit
from bayesdir.results.process import DPPosterior
from bayesdir.results.thinning import some_rows
from bayesdir.tables.wording import counted, quoted

_MOST_DESCRIBED = 4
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
        found.append(_cluster_count(fit))
    return found


def describe_conjugate(fit: ConjugateFit) -> list[str]:
    """Say what the exact posterior makes of the largest parts."""
    mean, interval = fit.posterior.mean(), fit.posterior.interval()
    total = fit.sample_weight @ fit.counts.to_numpy().sum(axis=1)
    return [
        f"{total:,.0f} counts of {len(fit.parts):,} parts update the prior to an exact posterior.",
        *(
            f"{quoted(fit.parts[part])} has probability {percent(mean[part])} "
            f"(89% interval {percent(interval[part, 0])} to {percent(interval[part, 1])})."
            for part in np.argsort(-mean, kind="stable")[:_MOST_DESCRIBED]
        ),
    ]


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


def _cluster_count(fit: DPPosterior) -> str:
    counts = fit.cluster_counts()
    low, high = np.quantile(fit.statistics["n_clusters"], [0.05, 0.95], method="inverted_cdf")
    return (
        f"That is one summary of a Dirichlet process, whose number of occupied clusters is most "
        f"often {counts.idxmax()} ({percent(counts.max())} of the draws; 90% interval {low} to "
        f"{high}). This count includes small passing clusters, and does not estimate a true k."
    )
