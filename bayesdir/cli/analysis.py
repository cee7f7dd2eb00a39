"""The steps of `bayesdir fit`: choose k, estimate, sample, compare and check."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any

import bayesdir as bd
from bayesdir.errors import DataError, NoFiniteEstimate, warn
from bayesdir.progress import progress_bar
from bayesdir.reporting.analysis import Analysis
from bayesdir.tables import Table, limits


def analyse(table: Table, args: argparse.Namespace) -> Analysis:
    """Take the steps that the options ask for."""
    settings = {"family": args.family, "zeros": args.zeros}
    em = posterior = selection = comparison = check = None
    if args.method != "em":
        limits.check_draws(args.draws, args.chains)
    model: Any
    if args.k == "dp":
        model = bd.DPMixture(**settings)
    elif args.k is not None and args.k[0] == args.k[-1]:
        model = bd.Mixture(args.k[0], **settings)
    else:
        selection = _select(table, args, settings)
        model = selection.best.model

    if args.method != "mcmc":
        try:
            em = _estimate(model, table, args, selection)
        except NoFiniteEstimate as error:
            if args.method == "em":
                raise
            warn(f"{error} Going on with MCMC alone.")
    if args.method != "em":
        run = (args.seed, args.draws, args.chains, args.cores, args.sampler)
        posterior = _without_doubts(lambda: model.fit_mcmc(table, *run))
        if posterior.interrupted:
            raise KeyboardInterrupt  # the library keeps the draws so far, but a command stops
        posterior.announced()

    if em and posterior:
        comparison = _if_possible("Comparing", lambda: bd.compare(em, posterior, seed=args.seed))
    if posterior or args.out:
        check = _if_possible("Checking", lambda: bd.check(posterior or em, args.seed))
    return Analysis(em, posterior, selection, comparison, check)


def _select(table: Table, args: argparse.Namespace, settings: dict[str, Any]) -> Any:
    if args.k is not None:
        limits.check_k(args.k[-1])
    folds = 5 if args.criterion == "cv" else None
    options = {"criterion": args.criterion, "estimate": args.estimate, "folds": folds, **settings}
    return _without_doubts(lambda: bd.select_k(table, args.k, seed=args.seed, **options))


def _estimate(model: Any, table: Table, args: argparse.Namespace, selection: Any) -> Any:
    if selection is not None:
        return selection.best.if_finite().announced()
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
