"""The generalized Dirichlet as a PyMC distribution."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import betaln, check_parameters, logpow
from pymc.distributions.distribution import SymbolicRandomVariable
from pymc.distributions.multivariate import SimplexContinuous
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.logprob.transforms import Transform
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.basic import gamma, uniform
from pytensor.tensor.random.utils import normalize_size_param

from bayesdir.errors import DataError

_SUM_TOLERANCE = 1e-6  # float32 rows pass


def _join_log_sticks(log_taken: Any, log_left: Any) -> Any:
    edge = pt.zeros_like(log_taken[..., :1])
    log_length = pt.concatenate([edge, pt.cumsum(log_left, axis=-1)], axis=-1)
    return pt.concatenate([log_taken, edge], axis=-1) + log_length


def _log_parts(log_odds: Any) -> Any:
    return _join_log_sticks(-pt.softplus(-log_odds), -pt.softplus(log_odds))


def _rest(value: Any) -> Any:
    """Return the sum of the parts after each but the last."""
    return pt.cumsum(value[..., :0:-1], axis=-1)[..., ::-1]


class StickTransform(Transform):
    """From the simplex to the log odds of each part against those after it.

    Either Dirichlet is independent in these coordinates, so NUTS copes with parts of very
    different size. In PyMC's default ones, counts of (1e9, 2e9, 5) make a thin ridge.
    """

    name = "sticks"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        value = pt.as_tensor(value)
        return pt.log(value[..., :-1]) - pt.log(_rest(value))

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(_log_parts(value))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return _log_parts(value).sum(axis=-1)


class GeneralizedDirichletRV(SymbolicRandomVariable):
    name = "generalized_dirichlet"
    extended_signature = "[rng],[size],(k),(k)->[rng],(p)"
    _print_name = ("GeneralizedDirichlet", "\\operatorname{GeneralizedDirichlet}")

    @classmethod
    def rv_op(cls, a: Any, b: Any, *, size: Any = None, rng: Any = None) -> Any:
        a, b = pt.as_tensor(a), pt.as_tensor(b)
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(a, b, ndims_params=cls.ndims_params)
        shape = (*size, a.shape[-1])

        # Gamma(s) is Gamma(s + 1) times uniform ** (1 / s); in logs, a tiny s cannot give 0 / 0.
        next_rng, logs = rng, []
        for shapes in (a, b):
            next_rng, raised = gamma(
                shapes + 1, scale=1, size=shape, rng=next_rng, return_next_rng=True
            )
            next_rng, u = uniform(size=shape, rng=next_rng, return_next_rng=True)
            logs.append(pt.log(raised) + pt.log1p(-u) / shapes)
        draws = pt.exp(_log_parts(logs[0] - logs[1]))
        return cls(inputs=[rng, size, a, b], outputs=[next_rng, draws])(rng, size, a, b)


class GeneralizedDirichlet(SimplexContinuous):
    """Proportions x_j = V_j prod_{i<j} (1 - V_i), with independent V_j ~ Beta(a_j, b_j).

    `a` and `b` have shape (..., parts - 1) and may be random variables. It serves as a prior,
    where it gets the simplex transform, as a likelihood, and as a component of `pm.Mixture`.

    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     p = GeneralizedDirichlet("p", a=[2, 3], b=[8, 5])
    ...     counts = pm.Multinomial("counts", n=10, p=p, observed=[1, 4, 5])
    >>> model.value_vars
    [p_simplex__]
    """

    rv_type = GeneralizedDirichletRV
    rv_op = GeneralizedDirichletRV.rv_op

    @classmethod
    def dist(cls, a: Any, b: Any, **kwargs: Any) -> Any:
        a, b = (pt.as_tensor_variable(values).astype("floatX") for values in (a, b))
        if min(a.ndim, b.ndim) == 0 or len({a.type.shape[-1], b.type.shape[-1]} - {None}) > 1:
            raise DataError("a and b need one value each for every part but the last.")
        return super().dist([a, b], **kwargs)

    def support_point(rv: Any, size: Any, a: Any, b: Any) -> Any:
        """Return the mean."""
        mean = pt.exp(_log_parts(pt.log(a) - pt.log(b)))
        return mean if rv_size_is_none(size) else pt.full((*size, mean.shape[-1]), mean)

    def logp(value: Any, a: Any, b: Any) -> Any:
        """Return the log density over all coordinates but the last."""
        rest, total = _rest(value), a + b
        rest_powers = b - pt.concatenate([total[..., 1:], pt.ones_like(total[..., :1])], axis=-1)
        terms = logpow(value[..., :-1], a - 1) + logpow(rest, rest_powers) - betaln(a, b)
        inside = pt.all(value >= 0, axis=-1) & (pt.abs(value.sum(axis=-1) - 1) < _SUM_TOLERANCE)
        density = pt.switch(inside, terms.sum(axis=-1), -np.inf)
        return check_parameters(density, a > 0, b > 0, msg="a > 0, b > 0")
