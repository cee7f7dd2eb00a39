"""Proposals that deal whole groups of rows to the components afresh.

With more separate groups than components, each way of sharing them out is a mode, and no move of
one row at a time leads to another. Here the groups are found once, a sharing is drawn in
proportion to its evidence, and the components are drawn given their groups.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from bayesdir.arrays import Floats, Ints
from bayesdir.em.objective import join, log_shares
from bayesdir.mcmc.state import Target
from bayesdir.special.jit import kernel
from bayesdir.special.variates import log_gamma_draws

MOST_GROUPS = 12  # every subset gets an evidence


@dataclass(frozen=True)
class GroupProposal:
    """`statistics` is (groups, width). A sharing is (k,), each component's groups as bits."""

    target: Target
    statistics: Floats

    def _statistics(self, subsets: Ints) -> Floats:
        bits = (subsets.reshape(-1, 1) >> np.arange(len(self.statistics))) & 1
        return bits @ self.statistics

    @cached_property
    def _evidence(self) -> Floats:
        """The log weight of each subset as a component: its evidence, and its labels' prior."""
        subsets, evidence = np.arange(2 ** len(self.statistics)), []
        for some in np.array_split(subsets, 1 + subsets.size * self.target.rows.width // 2**22):
            statistics = self._statistics(some)
            labels = gammaln(statistics[:, 0] + self.target.weights.concentration)
            evidence.append(self.target.likelihood.conditional(statistics).log_evidence() + labels)
        return np.nan_to_num(np.concatenate(evidence), nan=-1e300)

    @cached_property
    def _totals(self) -> Floats:
        return _totals(self._evidence, self.target.weights.k)

    def sharings(self, count: int, rng: np.random.Generator) -> Ints:
        """Return (count, k) sharings, drawn in proportion to their evidence."""
        return _sharings(self._evidence, self._totals, rng.random((count, self.target.weights.k)))

    def likeliest(self, count: int, rng: np.random.Generator) -> tuple[Floats, bool]:
        """Return the statistics of the commonest sharings, and whether there was more than one."""
        drawn, times = np.unique(np.sort(self.sharings(1000, rng)), axis=0, return_counts=True)
        common = drawn[np.argsort(-times)[:count]]
        return self._statistics(common).reshape(*common.shape, -1), len(drawn) > 1

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        sharings = self.sharings(count, rng)
        statistics = self._statistics(sharings)
        sizes = statistics[:, 0].reshape(sharings.shape) + self.target.weights.concentration
        theta = self.target.likelihood.conditional(statistics).draw(rng)
        mixtures = join(log_shares(log_gamma_draws(sizes, rng)), theta)
        mixtures = mixtures[inside := self.target.supports(mixtures[..., 1:]).all(axis=1)]
        if not inside.any():
            return mixtures, np.empty(0)
        nearest, density = self._located(mixtures)
        valid = (nearest == sharings[inside]).all(axis=1)
        return mixtures[valid], density[valid]

    def locate(self, mixture: Floats) -> tuple[Ints, float]:
        return np.arange(len(mixture)), float(self._located(mixture[None])[1][0])

    def _located(self, mixtures: Floats) -> tuple[Ints, Floats]:
        """Give each group to the component that fits it best; return that, and the log density."""
        likelihood, (count, k, _) = self.target.likelihood, mixtures.shape
        theta, log_weights = np.concatenate(mixtures)[:, 1:].copy(), mixtures[..., 0]
        fits = likelihood.score(theta[:, None], self.statistics).reshape(count, k, -1)
        best = (fits + log_weights[..., None] * self.statistics[:, 0]).argmax(axis=1)
        sharings = (best[:, None] == np.arange(k)[:, None]) @ 2 ** np.arange(best.shape[1])
        statistics = self._statistics(sharings)
        sizes = statistics[:, 0].reshape(count, k) + self.target.weights.concentration
        with np.errstate(all="ignore"):
            own = likelihood.log_posterior(theta, statistics)[0]
            own = (own - likelihood.conditional(statistics).log_weight(theta)).reshape(count, k)
        terms = self._evidence[sharings] + own + sizes * log_weights - gammaln(sizes)
        return sharings, terms.sum(axis=1)


@kernel
def _totals(evidence: Floats, k: int) -> Floats:
    """Return, for j + 1 components and each set of groups, the log sum over their sharings."""
    totals = np.full((k, len(evidence)), -np.inf)
    totals[0] = evidence
    for j in range(1, k):
        for whole in range(len(evidence)):
            part = whole
            while True:
                term = evidence[part] + totals[j - 1, whole ^ part]
                totals[j, whole] = np.logaddexp(totals[j, whole], term)
                if part == 0:
                    break
                part = (part - 1) & whole
    return totals


@kernel
def _sharings(evidence: Floats, totals: Floats, uniforms: Floats) -> Ints:
    """Draw each component's groups in turn, from those that are left."""
    sharings = np.empty(uniforms.shape, np.int64)
    for draw in range(len(uniforms)):
        left = len(evidence) - 1
        for j in range(len(totals) - 1, 0, -1):
            part, luck = left, uniforms[draw, j]
            while part:
                luck -= np.exp(evidence[part] + totals[j - 1, left ^ part] - totals[j, left])
                if luck < 0:
                    break
                part = (part - 1) & left
            sharings[draw, j], left = part, left ^ part
        sharings[draw, 0] = left
    return sharings
