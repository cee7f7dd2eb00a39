"""Fit the word stream to a text, and hold its predictions against what the text does."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesdir.applications.words import Text, WordStream, as_words
from bayesdir.arrays import Bools
from bayesdir.distributions import arguments
from bayesdir.errors import DataError
from bayesdir.workflow.display import Displayed

_GROWTH_POINTS = 200


@dataclass(frozen=True, eq=False, repr=False)
class WordStudy(Displayed):
    """`stream` is fitted to the whole text, and `training` to all but the `held_out` end.

    `growth` has the vocabulary by the number of words read: `real`, `expected` under `stream`
    with its `sd`, and the `forecast` of `training` past its last word.
    """

    stream: WordStream
    training: WordStream
    held_out: list[str]
    growth: pd.DataFrame

    @property
    def perplexity(self) -> float:
        """The perplexity of the held-out words, with the cost of spelling the unseen ones."""
        return self.training.perplexity(self.held_out)

    @property
    def unseen(self) -> Bools:
        """Which held-out words do not occur in the training text."""
        return np.array([word not in self.training.counts for word in self.held_out])

    def checks(self) -> pd.DataFrame:
        """Return predictions that the fit does not force to be right, beside the real values."""
        c, n = self.stream.concentration, self.stream.n_words
        counts = list(self.stream.counts.values())
        rows = {
            "held-out words not seen in training": (
                self.training.new_word_probability * len(self.held_out),
                self.unseen.sum(),
            ),
            "distinct words among those": (
                self.training.expected_new_words(len(self.held_out)),
                len(self.stream.counts) - len(self.training.counts),
            ),
            "words used once in the whole text": (c * n / (c + n - 1), counts.count(1)),
        }
        return pd.DataFrame.from_dict(rows, orient="index", columns=["predicted", "real"])

    def plot(self, ax: Any = None) -> Any:
        """Draw the real growth of the vocabulary against the predicted, and return the axes."""
        import matplotlib.pyplot as plt

        ax = ax or plt.subplots(figsize=(6.4, 4), layout="constrained")[1]
        growth = self.growth
        low, high = (growth["expected"] + sign * 2 * growth["sd"] for sign in (-1, 1))
        ax.plot(growth["real"], color="black", label="real")
        ax.plot(growth["expected"], color="C0", label="fitted to the whole text, ± 2 sd")
        ax.fill_between(growth.index, low, high, color="C0", alpha=0.2, linewidth=0)
        ax.plot(growth["forecast"], "--", color="C1", label="forecast for the held-out end")
        ax.set(xlabel="words read", ylabel="distinct words", xlim=(0, None), ylim=(0, None))
        ax.spines[["top", "right"]].set_visible(False)
        ax.legend(frameon=False, loc="lower right")
        return ax

    def lines(self) -> list[str]:
        stream = self.stream
        worst = self.growth.loc[(self.growth["real"] - self.growth["expected"]).abs().idxmax()]
        return [
            f"{stream.n_words:,} words, {len(stream.counts):,} distinct; "
            f"concentration {stream.concentration:.5g}.",
            f"The next word is new with chance {stream.new_word_probability:.4f}.",
            f"Perplexity {self.perplexity:.5g} on the last {len(self.held_out):,} words, "
            "held out and with unseen words spelled in full.",
            f"Growth is furthest off after {worst.name:,} words: {worst['real']:,.0f} distinct, "
            f"against {worst['expected']:,.0f} expected (sd {worst['sd']:.1f}).",
        ]

    def frames(self) -> list[pd.DataFrame]:
        return [self.checks()]


def study_words(text: Text, held_out: float = 0.2, concentration: float | None = None) -> WordStudy:
    """Fit a `WordStream`, and test it on the last share `held_out` of the text.

    >>> import bayesdir as bd
    >>> study = study_words(bd.datasets.load("hamlet"))
    >>> list(study.stream.next_words(3).index), round(study.stream.new_word_probability, 2)
    (['the', 'and', 'to'], 0.05)
    """
    words = as_words(text)
    cut = round(len(words) * (1 - arguments.probability(held_out, "held_out")))
    if not 0 < cut < len(words):
        raise DataError(f"{len(words)} words are too few to hold {held_out:g} out. Add more text.")
    stream, training = WordStream(words, concentration), WordStream(words[:cut], concentration)
    return WordStudy(stream, training, words[cut:], _growth(words, stream, training))


def _growth(words: list[str], stream: WordStream, training: WordStream) -> pd.DataFrame:
    n, cut = stream.n_words, training.n_words
    read = np.union1d(np.linspace(1, n, _GROWTH_POINTS).round().astype(int), [cut])
    # Whether each word is new is an independent coin.
    new = stream.concentration / (stream.concentration + np.arange(n))
    columns = {
        "real": np.cumsum(~pd.Index(words).duplicated())[read - 1],
        "expected": np.cumsum(new)[read - 1],
        "sd": np.sqrt(np.cumsum(new * (1 - new))[read - 1]),
        "forecast": [
            len(training.counts) + training.expected_new_words(m) if m >= 0 else np.nan
            for m in read - cut
        ],
    }
    return pd.DataFrame(columns, index=pd.Index(read, name="words"))
