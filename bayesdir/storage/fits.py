"""What the files of all fits share. docs/saved-fits.md describes them."""

from os import PathLike
from typing import Any

from bayesdir.storage import netcdf
from bayesdir.storage.encoding import encode_row_names, encode_table
from bayesdir.storage.settings import encode


def save(fit: Any, path: str | PathLike[str]) -> None:
    """Write any fit to a netCDF file, whole or not at all."""
    tree, own = fit.to_tree()
    tree["table"], table = encode_table(fit.table)
    tree["row_names"], headings = encode_row_names(fit.table.row_names)
    record = {"fit": _own_name(fit), "model": _own_name(fit.model), "table": table}
    record |= {name: getattr(fit, name) for name in ("priors", "seed", "seconds")}
    netcdf.write(path, tree, encode(record | {"settings": fit.model.settings()} | own) | headings)


def _own_name(instance: object) -> str:
    """Return the name of the instance's class, or of the bayesdir class that it extends."""
    kinds = type(instance).__mro__
    return next(kind.__name__ for kind in kinds if kind.__module__.startswith("bayesdir."))
