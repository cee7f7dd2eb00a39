"""A posterior with every group that ArviZ's workflow needs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayesdir.arrays import Floats
from bayesdir.em.objective import join
from bayesdir.results.quantities import quantities
from bayesdir.results.replicas import replicate
from bayesdir.tables import Table, limits

PRIOR_DRAWS = 500
_MOST_PREDICTIVE_CELLS = 25_000_000  # 200 MB in each predictive group

type Named = dict[str, Floats]


def assemble(groups: dict[str, Named], dims: dict[str, list[str]], coords: dict[str, Any]) -> Any:
    """Return a DataTree. A log density has the leading dims of its variable."""
    import xarray as xr

    def dataset(named: Named, leading: list[str]) -> Any:
        arrays = {n: ([*leading, *dims.get(n, ())][: v.ndim], v) for n, v in named.items()}
        group = xr.Dataset(arrays)
        labels = {dim: coords.get(dim, np.arange(size)) for dim, size in group.sizes.items()}
        return group.assign_coords(labels)

    leading = {name: [] if name == "observed_data" else ["chain", "draw"] for name in groups}
    return xr.DataTree.from_dict({name: dataset(groups[name], leading[name]) for name in groups})


def with_predictive(
    tree: Any, group: str, name: str, table: Table, draw: Callable[[int, int], Floats]
) -> None:
    """Add `draw(chain, draw)`, a table for each of a group's draws or, if large, for some."""
    import xarray as xr

    chains, draws = (tree[group].sizes[dim] for dim in ("chain", "draw"))
    limits.check_cells(cells := chains * table.n_rows * table.n_parts)
    kept = range(0, draws, -(-draws * cells // _MOST_PREDICTIVE_CELLS))
    observed = tree["observed_data"][name]
    tables = np.array([[draw(c, d) for d in kept] for c in range(chains)], dtype=observed.dtype)
    coords = {"chain": range(chains), "draw": kept, **observed.coords}
    tree[f"{group}_predictive"] = xr.Dataset(
        {name: (("chain", "draw", *observed.dims), tables)}, coords
    )


def mixture_groups(post: Any, rng: np.random.Generator) -> Any:
    """Return the tree of `Posterior.to_arviz`."""
    from bayesdir.graphs.evaluation import evaluate
    from bayesdir.graphs.mixture import MixtureGraph, mixture_model

    family, table, likelihood = post.family, post.table, post.prepare(post.table)
    weights = post.model.weight_prior(family, table)
    model = mixture_model(family, weights, table.take([0]))
    graph: Any = MixtureGraph.of(model)

    def named(
        mixtures: Floats, concentration: Any, spread: Any, total: Floats
    ) -> tuple[Named, Named]:
        values = graph.to_point(mixtures[..., 0], mixtures[..., 1:], concentration, spread)
        variables, log_prior = evaluate(model, values)
        return variables | quantities(family, mixtures) | {"table_log_likelihood": total}, log_prior

    pointwise, statistics = post.pointwise_log_likelihood(), post.statistics
    posterior, log_prior = named(
        post.draws, statistics.get("concentration"), post.spreads, pointwise.sum(axis=2)
    )
    observed = table.dense().astype(np.int64) if table.kind == "counts" else post.observed()
    groups = {
        "posterior": {name: value for name, (_, value) in post.free.items()} | posterior,
        "sample_stats": statistics,
        "log_likelihood": {"x": pointwise},
        "observed_data": {"x": observed},
    }
    mixtures = {"posterior": post.draws}
    if not post.extended:  # otherwise only the user's own model knows the prior
        drawn = [weights.draw_prior(rng) for _ in range(PRIOR_DRAWS)]
        log_weights, concentration = (np.array([each]) for each in zip(*drawn, strict=True))
        spreads = family.draw_spreads(rng, PRIOR_DRAWS)
        theta = np.clip(family.draw_prior_at(spreads, rng, log_weights.size), *family.support)
        mixtures["prior"] = join(log_weights, theta)
        totals = np.array([[likelihood.densities(each).sum() for each in mixtures["prior"][0]]])
        groups |= {
            "prior": named(
                mixtures["prior"], concentration, None if spreads is None else spreads[None], totals
            )[0],
            "log_prior": log_prior,
        }

    dims = {name: list(axes) for name, (axes, _) in post.free.items()}
    dims |= {
        n: ["component", *family.dims.get(n, ())] for n in quantities(family, post.mixtures[:1])
    }
    dims |= {name: list(axes) for name, axes in model.named_vars_to_dims.items()}
    coords = {dim: labels for axes, _ in post.free.values() for dim, labels in axes.items()}
    coords |= {dim: list(labels) for dim, labels in model.coords.items()}
    # ArviZ's sensitivity analysis keeps the name "component" for itself.
    dims = {
        name: ["cluster" if dim == "component" else dim for dim in own]
        for name, own in dims.items()
    }
    tree = assemble(groups, dims, coords | {"row": table.row_names.to_numpy()})
    totals = post.totals
    for group, own in mixtures.items():
        with_predictive(
            tree, group, "x", table, lambda *at, own=own: replicate(family, own[at], totals, rng)
        )
    return tree
