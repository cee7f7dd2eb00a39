"""Summarise a collection of images by a Dirichlet mixture of their colour histograms."""

import os
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.applications import agreement
from bayesdir.applications.colours import HSI_BINS, hsi_counts
from bayesdir.applications.extra import MissingExtra
from bayesdir.applications.pictures import files_in, read_image
from bayesdir.arrays import Seed
from bayesdir.distributions import arguments
from bayesdir.errors import DataError, warn
from bayesdir.progress import progress_bar
from bayesdir.results.point import PointFit
from bayesdir.seeds import generator
from bayesdir.selection.result import Selection
from bayesdir.selection.search import select_k
from bayesdir.tables import wording
from bayesdir.workflow.display import Displayed

_BLUR_PIXELS = 1000


@dataclass(frozen=True, eq=False, repr=False)
class ImageSummary(Displayed):
    """Images in classes, heaviest first. `histograms` is (images, bins), as classified.

    `blurred` says that the images were too alike to fit as they are; see `summarise_images`.
    """

    sources: Mapping[Any, Any]
    histograms: pd.DataFrame
    selection: Selection
    labels: pd.Series | None
    skipped: dict[Any, str]
    blurred: bool

    @property
    def fit(self) -> PointFit:
        """The chosen mixture."""
        return self.selection.best

    @cached_property
    def assignments(self) -> pd.DataFrame:
        """Each image's class, its probability, and the Hellinger distance to the class's mean."""
        memberships = np.asarray(self.fit.predict_proba())
        classes = memberships.argmax(axis=1)
        means = self.histograms.groupby(classes).transform("mean")
        gaps = np.sqrt(self.histograms) - np.sqrt(means)
        columns = {
            "class": classes,
            "probability": memberships.max(axis=1),
            "distance": np.linalg.norm(gaps, axis=1) / np.sqrt(2),
        }
        return pd.DataFrame(columns, index=self.histograms.index)

    @property
    def members(self) -> dict[int, list[Any]]:
        """The images of each class, the most typical first."""
        ordered = self.assignments.sort_values("distance", kind="stable")
        return {int(j): list(rows.index) for j, rows in ordered.groupby("class")}

    @property
    def representatives(self) -> dict[int, Any]:
        """The image nearest to each class's mean histogram."""
        return {j: names[0] for j, names in self.members.items()}

    @property
    def confusion(self) -> pd.DataFrame:
        """The labelled images counted by label and class, with the best pairing on the diagonal."""
        if self.labels is None:
            raise AttributeError("There is no confusion matrix or accuracy without labels.")
        return agreement.confusion(self.labels, self.assignments["class"][self.labels.index])

    @property
    def accuracy(self) -> float:
        """The share of labelled images that are right when labels and classes pair one to one."""
        return agreement.accuracy(self.confusion)

    @property
    def purity(self) -> float:
        """The share of labelled images that carry the commonest label of their class."""
        return agreement.purity(self.confusion)

    def plot(self, ax: Any = None, per_class: int = 8) -> Any:
        """Draw a contact sheet, a row for each class from its representative outwards."""
        from bayesdir.applications.contact_sheet import plot_contact_sheet

        per_class = arguments.whole_number(per_class, "per_class", at_least=1)
        return plot_contact_sheet(self.members, self.sources, per_class, ax)

    def lines(self) -> list[str]:
        lines = [f"{len(self.histograms):,} images in a Dirichlet mixture with k = {self.fit.k}."]
        if len(self.selection.fits) > 1:
            lines += self.selection.lines()
        if self.labels is not None:
            lines.append(
                f"Of {len(self.labels):,} labelled images, {self.accuracy:.1%} are right with one "
                f"class to a label, and {self.purity:.1%} carry their class's commonest label."
            )
        if self.blurred:
            lines.append("Most images are flat or repeated, so noise was added for the fit.")
        if self.skipped:
            lines.append(f"Skipped {wording.listed(list(self.skipped))}.")
        return lines + [f"Warning: {doubt}" for doubt in self.fit.doubts()]

    def frames(self) -> list[pd.DataFrame]:
        sizes = {j: len(names) for j, names in self.members.items()}
        classes = pd.DataFrame({"images": sizes, "representative": self.representatives})
        return [classes.rename_axis("class"), *([] if self.labels is None else [self.confusion])]


def summarise_images(
    images: Any,
    k: int | Iterable[int] | None = None,
    *,
    labels: Any = None,
    pseudocount: float = 0.0,
    criterion: str = "bic",
    seed: Seed = 0,
) -> ImageSummary:
    """Group images by their 8-bin HSI histograms, and pick a representative of each class.

    A Dirichlet cannot be fitted to rows that do not vary. If most images are repeats, or are 95% in
    one bin, the fit uses a draw from Dirichlet(1000 x + 1/2) for each histogram x, and each image
    is classified by that distribution's mean.

    Parameters
    ----------
    images : a folder, a sequence of files or arrays, or a mapping from names to those
        A file that cannot be read is named in a warning and in `.skipped`.
    k : the number of classes, or those to try. The default is as for `select_k`.
    labels : a mapping from image name to label, a label for each image, or "folders"
        They are compared with the classes, and take no part in the fit.
    pseudocount : pixels added to each bin. With 0, empty bins are modelled as absent parts.
    criterion : as for `select_k`

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> dark, light = (rng.integers(low, low + 200, (20, 16, 16, 3)) for low in (0, 55))
    >>> summary = summarise_images([*dark, *light], k=2, labels=["dark"] * 20 + ["light"] * 20)
    >>> summary.accuracy
    1.0
    """
    if pseudocount != 0:
        pseudocount = arguments.positive_number(pseudocount, "pseudocount")
    sources = _named(images)
    known = _labels_of(labels, list(sources))
    counts, skipped = _count_bins(sources)
    if known is not None:
        known = known[known.index.isin(counts.index)]
        if known.empty:
            raise DataError(
                "No label belongs to an image that was read. Name the images as they are named "
                f"here, such as {wording.quoted(counts.index[0])}."
            )
    histograms = fitted = _proportions(counts, pseudocount)
    if len(histograms.drop_duplicates()) < 2:
        raise DataError("The images all have the same histogram. Add images whose colours differ.")
    if blurred := _too_alike(histograms):
        alpha = _BLUR_PIXELS * histograms + 0.5
        histograms = _proportions(alpha)
        fitted = _proportions(alpha.apply(generator(seed).standard_gamma))
    selection = select_k(
        fitted,
        k if k is None or isinstance(k, Iterable) else [k],
        "dirichlet",
        seed,
        criterion=criterion,
        zeros="absent",
        sample_weight=np.ones(len(fitted)),  # equal histograms are separate images, not copies
        folds=5 if criterion == "cv" else None,
    )
    return ImageSummary(sources, histograms, selection, known, skipped, blurred)


def _too_alike(histograms: pd.DataFrame) -> bool:
    flat, repeated = histograms.max(axis=1) >= 0.95, histograms.duplicated()
    return bool((flat | repeated).mean() > 0.5)


def _proportions(counts: pd.DataFrame, pseudocount: float = 0.0) -> pd.DataFrame:
    """Return each image's shares of the bins that any image uses."""
    used = counts.loc[:, counts.any()] + pseudocount
    return used.div(used.sum(axis=1), axis=0)


def _named(images: Any) -> Mapping[Any, Any]:
    if isinstance(images, str | os.PathLike):
        return files_in(images)
    if isinstance(images, Mapping):
        return images
    if not isinstance(images, Iterable):
        raise DataError("images must be a folder, or a sequence or mapping of files or arrays.")
    listed = list(images)
    names = [str(image) for image in listed if isinstance(image, str | os.PathLike)]
    return dict(
        zip(names, listed, strict=True) if len(set(names)) == len(listed) else enumerate(listed)
    )


def _labels_of(labels: Any, names: list[Any]) -> pd.Series | None:
    if labels is None:
        return None
    if isinstance(labels, str) or not isinstance(labels, Sized):
        if labels != "folders":
            raise DataError(f"labels must be a mapping, a sequence or 'folders', not {labels!r}.")
        labels = {name: folder for name in names if (folder := os.path.dirname(str(name)))}
    if isinstance(labels, Mapping | pd.Series):
        series = pd.Series(labels, dtype=object)
    elif len(labels) == len(names):
        series = pd.Series(list(labels), index=names, dtype=object)
    else:
        raise DataError(f"There are {len(labels)} labels for {len(names)} images. Give one each.")
    if len(repeated := series.index[series.index.duplicated()]):
        raise DataError(f"{wording.quoted(repeated[0])} is labelled twice. Give it one label.")
    return series.dropna().astype(str)


def _count_bins(sources: Mapping[Any, Any]) -> tuple[pd.DataFrame, dict[Any, str]]:
    """Return the bin counts of the images that can be read, and why the others cannot."""
    counts, skipped = {}, {}
    with progress_bar("Reading images") as progress:
        for done, (name, source) in enumerate(sources.items(), 1):
            try:
                if not len(pixels := read_image(source).pixels()):
                    raise DataError("It is wholly transparent.")
                counts[name] = hsi_counts(pixels)
            except MissingExtra:
                raise
            except DataError as error:
                skipped[name] = str(error)
                warn(f"Skipped {wording.quoted(name)}. {error}")
            progress(done / len(sources))
    if len(counts) < 2:
        raise DataError(f"A summary needs two images or more, and {len(counts)} could be read.")
    names = pd.Index(list(counts), name="image")
    return pd.DataFrame(list(counts.values()), index=names, columns=HSI_BINS), skipped
