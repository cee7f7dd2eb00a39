"""The evidence of a cluster whose rows come and go, for kernels that move them one at a time."""

import math
from typing import Any, NamedTuple, Protocol

import numba
import numpy as np
from numba.extending import overload_method

from bayesdir.arrays import Floats, Ints
from bayesdir.special.increments import log_gamma_increment
from bayesdir.special.jit import leaf_kernel


class RunningEvidence(Protocol):
    """A named tuple of the rows, whose methods are leaf kernels.

    A cluster is the sums of its rows' terms, and a posterior of the same length. Logs may omit a
    term for each row.
    """

    @property
    def prior(self) -> Floats:
        """The sums of no rows."""

    @property
    def seconds(self) -> float:
        """About how long `log_predictive` takes."""

    def room(self, count: int) -> Floats:
        """Return room for so many sums or posteriors."""

    def add(self, row: int, sign: float, sums: Floats) -> None:
        """Add a row's terms to a cluster's sums, or take them out."""

    def summarize(self, sums: Floats, posterior: Floats) -> float:
        """Fill in a cluster's posterior, and return its log evidence."""

    def log_predictive(self, row: int, posterior: Floats, member: bool) -> float:
        """Return the log density of a row given a cluster's other rows."""

    def absorb(self, row: int, posterior: Floats) -> None:
        """Update a posterior by one more row."""


def _call_from_kernels(name: str) -> None:
    """numba knows the fields of a named tuple, but not its methods."""

    @overload_method(numba.types.BaseNamedTuple, name, jit_options={"_nrt": False})
    def find(own: Any, *arguments: Any) -> Any:
        method = getattr(own.instance_class, name)

        def call(own: Any, *arguments: Any) -> Any:
            return method(own, *arguments)

        return call


for _name in ("add", "summarize", "log_predictive", "absorb"):
    _call_from_kernels(_name)


class DirichletEvidence(NamedTuple):
    """Multinomial rows, as a CSR matrix. The sums are the Dirichlet's alphas, then their total."""

    prior: Floats
    starts: Ints
    parts: Ints
    counts: Floats

    @property
    def seconds(self) -> float:
        return 3e-8 * (2 + len(self.counts) / len(self.starts))

    def room(self, count: int) -> Floats:
        return np.empty((count, len(self.prior)))

    @leaf_kernel
    def add(self, row: int, sign: float, sums: Floats) -> None:
        for at in range(self.starts[row], self.starts[row + 1]):
            sums[self.parts[at]] += sign * self.counts[at]
            sums[-1] += sign * self.counts[at]

    @leaf_kernel
    def summarize(self, sums: Floats, posterior: Floats) -> float:
        evidence, prior = 0.0, self.prior
        for part in range(len(sums)):
            posterior[part] = sums[part]
            if sums[part] > prior[part] + 0.5:
                term = log_gamma_increment(prior[part], sums[part] - prior[part])
                evidence += term if part < len(sums) - 1 else -term
        return evidence

    @leaf_kernel
    def log_predictive(self, row: int, posterior: Floats, member: bool) -> float:
        value, total = 0.0, 0.0
        for at in range(self.starts[row], self.starts[row + 1]):
            part, count = self.parts[at], self.counts[at]
            alpha = max(posterior[part] - member * count, self.prior[part])
            value, total = value + log_gamma_increment(alpha, count), total + count
        return value - log_gamma_increment(posterior[-1] - member * total, total)

    @leaf_kernel
    def absorb(self, row: int, posterior: Floats) -> None:
        self.add(row, 1.0, posterior)


class WishartEvidence(NamedTuple):
    """Normal rows z under a normal-inverse-Wishart prior with mean 0 and the identity as its scale.

    With x = (1, z), the sums are the upper triangle of A = diag(strength, 1, ...) + sum x x'. The
    posterior is its Cholesky factor, followed by the constant of the Student predictive.
    """

    prior: Floats
    rows: Floats  # x
    dof: float
    scratch: Floats

    @classmethod
    def of(cls, z: Floats, strength: float, dof: float) -> "WishartEvidence":
        prior = np.append(np.diag([strength, *np.ones(z.shape[1])]), 0.0)
        rows = np.ascontiguousarray(np.column_stack([np.ones(len(z)), z]))
        return cls(prior, rows, dof, np.empty(rows.shape[1]))

    @property
    def seconds(self) -> float:
        return 6e-8 + 1e-8 * self.rows.shape[1] + 1e-10 * len(self.prior)

    def room(self, count: int) -> Floats:
        return np.empty((count, len(self.prior)))

    @leaf_kernel
    def add(self, row: int, sign: float, sums: Floats) -> None:
        x = self.rows[row]
        for i in range(len(x)):
            _shear(sums[i * len(x) :], sign * x[i], x, i, len(x))

    @leaf_kernel
    def summarize(self, sums: Floats, posterior: Floats) -> float:
        width = self.rows.shape[1]
        for at in range(len(sums)):
            posterior[at] = sums[at]
        for i in range(width):
            line = posterior[i * width :]
            for above in range(i):
                _shear(line, -posterior[above * width + i], posterior[above * width :], i, width)
            line[i] = root = math.sqrt(max(line[i], 1.0 if i else 0.0))  # which only rounding binds
            for j in range(i + 1, width):
                line[j] /= root
        strength, dof, log_det = _settle(self, posterior)
        evidence = -(dof * log_det + (width - 1) * math.log(strength / self.prior[0])) / 2
        for i in range(width - 1):
            evidence += math.lgamma((dof - i) / 2) - math.lgamma((self.dof - i) / 2)
        return evidence

    @leaf_kernel
    def log_predictive(self, row: int, posterior: Floats, member: bool) -> float:
        _fetch(self, row)
        x, distance, strength = self.scratch, 0.0, posterior[0] ** 2
        for i in range(len(x)):
            white = x[i] / posterior[i * len(x) + i]
            distance += white * white * (i > 0)
            _shear(x, -white, posterior[i * len(x) :], i + 1, len(x))
        dof = self.dof + strength - self.prior[0]
        if not member:
            return posterior[-1] - (dof + 1) / 2 * math.log(1 + distance / (1 + 1 / strength))
        change = _student(strength - 1, dof - 1, len(x)) - _student(strength, dof, len(x))
        rest = max(1 - distance / (1 - 1 / strength), 1e-300)
        return posterior[-1] + change + (dof - 1) / 2 * math.log(rest)

    @leaf_kernel
    def absorb(self, row: int, posterior: Floats) -> None:
        _fetch(self, row)
        x = self.scratch
        for i in range(len(x)):  # Givens rotations
            line = posterior[i * len(x) :]
            length = math.sqrt(line[i] ** 2 + x[i] ** 2)
            cosine, sine = line[i] / length, x[i] / length
            for j in range(np.uint64(i), np.uint64(len(x))):
                line[j], x[j] = cosine * line[j] + sine * x[j], cosine * x[j] - sine * line[j]
        _settle(self, posterior)


@leaf_kernel
def _fetch(own: WishartEvidence, row: int) -> None:
    for i in range(len(own.scratch)):
        own.scratch[i] = own.rows[row, i]


@leaf_kernel
def _shear(out: Floats, factor: float, term: Floats, start: int, stop: int) -> None:
    for j in range(np.uint64(start), np.uint64(stop)):  # unsigned, or the loop would not use SIMD
        out[j] += factor * term[j]


@leaf_kernel
def _settle(own: WishartEvidence, posterior: Floats) -> tuple[float, float, float]:
    """Set the predictive's constant. Return the strength, the dof and ln det of the scatter."""
    width, strength, log_det = own.rows.shape[1], posterior[0] ** 2, 0.0
    for i in range(1, width):
        log_det += 2 * math.log(posterior[i * width + i])
    dof = own.dof + strength - own.prior[0]
    posterior[-1] = _student(strength, dof, width) - log_det / 2
    return strength, dof, log_det


@leaf_kernel
def _student(strength: float, dof: float, width: int) -> float:
    gammas = math.lgamma((dof + 1) / 2) - math.lgamma((dof + 2 - width) / 2)
    return gammas - (width - 1) / 2 * math.log(1 + 1 / strength)
