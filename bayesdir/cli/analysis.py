"""The steps of `bayesdir fit`: choose k, estimate, sample, compare and check."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bayesdir as bd
from bayesdir.errors import DataError, warn
from bayesdir.models.base import announced
from bayesdir.progress import progress_bar
from bayesdir.tables import Table, limits


@dataclass
class Analysis:
    """What was found. A step that was not taken leaves None."""

    em: Any = None
    posterior: Any = None
    selection: Any = None
    comparison: Any = None
    check: Any = None

    @property
    def fits(self) -> list[Any]:
        """The EM fit and the posterior, as far as there are any."""
        return [fit for fit in (self.em, self.posterior) if fit is not None]

    @property
    def fit(self) -> Any:
        """The posterior, or else the EM fit."""
        return self.fits[-1]

    def report(self, path: str, command: str) -> None:
        """Write the HTML report."""
        evidence = {"selection": self.selection, "comparison": self.comparison, "check": self.check}
        with progress_bar("Writing the report"):
            bd.report(path, *self.fits, command=command, **evidence)


def analyse(table: Table, args: argparse.Namespace) -> Analysis:
    """Take the steps that the options ask for."""
    found, settings = Analysis(), {"family": args.family, "zeros": args.zeros}
    if args.method != "em":
        limits.check_draws(args.draws, args.chains)
    model: Any
    if args.k == "dp":
        model = bd.DPMixture(**settings)
    elif args.k is not None and args.k[0] == args.k[-1]:
        model = bd.Mixture(args.k[0], **settings)
    else:
        found.selection = _select(table, args, settings)
        model = found.selection.best.model

    if args.method != "mcmc":
        try:
            found.em = _estimate(model, table, args, found.selection)
        except DataError as error:
            if args.method == "em" or not str(error).startswith("No finite"):
                raise
            warn(f"{error} Going on with MCMC alone.")
    if args.method != "em":
        run = (args.seed, args.draws, args.chains, args.cores, args.sampler)
        found.posterior = _without_doubts(lambda: model.fit_mcmc(table, *run))
        if found.posterior.draws[..., 0, 0].size < found.posterior.draws_asked:
            raise KeyboardInterrupt  # the library keeps the draws so far, but a command stops
        announced(found.posterior)

    if len(found.fits) == 2:
        found.comparison = _if_possible("Comparing", lambda: bd.compare(found.fits, seed=args.seed))
    if args.method != "em" or args.out:
        found.check = _if_possible("Checking", lambda: bd.check(found.fit, args.seed))
    return found


def _select(table: Table, args: argparse.Namespace, settings: dict[str, Any]) -> Any:
    if args.k is not None:
        limits.check_k(args.k[-1])
    folds = 5 if args.criterion == "cv" else None
    options = {"criterion": args.criterion, "estimate": args.estimate, "folds": folds, **settings}
    return _without_doubts(lambda: bd.select_k(table, args.k, seed=args.seed, **options))


def _estimate(model: Any, table: Table, args: argparse.Namespace, selection: Any) -> Any:
    if selection is not None:
        selection.best.refuse_if_infinite()
        return announced(selection.best)
    options = {} if args.k == "dp" else {"estimate": args.estimate}
    with progress_bar("Fitting by EM"):
        return model.fit_em(table, args.seed, **options)


def _without_doubts(step: Callable[[], Any]) -> Any:
    """Take a step, but hold back the doubts about its fit, which may never be reported."""
    with warnings.catch_warnings(record=True) as caught:
        result = step()
    doubts = getattr(result, "best", result).doubts()
    for warning in caught:
        if str(warning.message) not in doubts:
            warn(str(warning.message))
    return result


def _if_possible(label: str, step: Callable[[], Any]) -> Any:
    """Take a step whose refusal, as for a table of one row, should not cost the fits."""
    try:
        with progress_bar(label):
            return step()
    except DataError as error:
        warn(f"{label} was skipped. {error}")
        return None
