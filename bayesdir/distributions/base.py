"""What all the distributions share: immutability, part names and a repr."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.distributions import arguments
from bayesdir.distributions.arguments import Names, Part
from bayesdir.errors import DataError


@dataclass(frozen=True, eq=False)
class Estimate:
    """How a distribution was fitted. Moment estimates have no standard errors."""

    method: str
    rows: float
    log_likelihood: float
    standard_error: dict[str, Floats] | None


class Distribution:
    """An immutable distribution over parts, or a batch of them.

    `parts` holds the parts' names, if they have any; `estimate` is set by `fit`.
    """

    parameter_names: tuple[str, ...]
    n_parts: int
    batch_shape: tuple[int, ...]
    parts: Names
    estimate: Estimate | None = None

    def _define(self, n_parts: int, parts: Any, **parameters: Floats) -> None:
        batch_shape = next(iter(parameters.values())).shape[:-1]
        names = arguments.part_names(parts, n_parts)
        vars(self).update(parameters, n_parts=n_parts, batch_shape=batch_shape, parts=names)

    def _fixed(self) -> dict[str, Any]:
        """Return the constructor's arguments that are the same for a whole batch."""
        return {}

    def arguments(self) -> dict[str, Any]:
        """Return the arguments that would make this distribution again."""
        return {**self._fixed(), **self.params, "parts": self.parts}

    def _like(self, params: dict[str, Floats], parts: Names) -> Self:
        build: Any = type(self)
        return build(**self._fixed(), **params, parts=parts)

    def with_parts(self, parts: Sequence[str]) -> Self:
        """Return the distribution with names for parts that had none."""
        return self._like(self.params, tuple(parts))

    def _with_estimate(self, estimate: Estimate) -> Self:
        vars(self)["estimate"] = estimate
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"A {type(self).__name__} cannot be changed; make a new one.")

    @property
    def params(self) -> dict[str, Floats]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in self.parameter_names}

    @property
    def labels(self) -> tuple[str, ...]:
        """The parts' names, or their positions as text."""
        return self.parts or tuple(map(str, range(self.n_parts)))

    def _rows(self, values: Any, name: str) -> Floats:
        array = arguments.rows(values, name, self.n_parts, self.parts)
        if self.batch_shape:
            arguments.common_shape(array.shape[:-1], self.batch_shape)
        return array

    def _index(self, part: Part) -> int:
        return arguments.part_index(part, self.parts, self.n_parts)

    def _indices(self, parts: Sequence[Part] | Ints) -> list[int]:
        listed: Any = [parts] if isinstance(parts, str | int) else parts
        indices = [self._index(part) for part in listed]
        if not indices or len(set(indices)) < len(indices):
            raise DataError("Name one or more parts, and none of them twice.")
        return indices

    def _chosen(self, parts: Sequence[Part] | Ints | None) -> Ints:
        return np.arange(self.n_parts) if parts is None else np.array(self._indices(parts))

    def _refuse_batch(self, action: str) -> None:
        if self.batch_shape:
            raise DataError(
                f"{action} needs one distribution, not a batch of shape {self.batch_shape}; "
                "pick one with [index]."
            )

    def __getitem__(self, index: Any) -> Self:
        """Return the distributions at `index` of a batch."""
        if not self.batch_shape:
            raise TypeError(f"This {type(self).__name__} is not a batch, so it has no items.")
        key = (*index, slice(None)) if isinstance(index, tuple) else (index, slice(None))
        return self._like({name: values[key] for name, values in self.params.items()}, self.parts)

    def __repr__(self) -> str:
        def show(values: Floats) -> str:
            text = np.array2string(
                values, separator=", ", threshold=20, formatter={"float_kind": "{:.6g}".format}
            )
            return " ".join(text.split())

        fields = [repr(argument) for argument in self._fixed().values()]
        fields += [f"{name}={show(values)}" for name, values in self.params.items()]
        if self.parts:
            names = [repr(name) for name in self.parts]
            shown = names if len(names) <= 20 else [*names[:3], "...", *names[-3:]]
            fields.append(f"parts=[{', '.join(shown)}]")
        return f"{type(self).__name__}({', '.join(fields)})"
