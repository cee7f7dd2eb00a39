"""A stream of words with an open vocabulary, under the Dirichlet process."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from bayesdir.applications.spelling import Spelling
from bayesdir.arrays import Floats
from bayesdir.distributions import arguments
from bayesdir.errors import DataError
from bayesdir.processes.restaurant import ChineseRestaurant, expected_tables

type Text = str | Iterable[str]


def tokenise(text: str) -> list[str]:
    """Return the runs of letters in lower case, keeping an apostrophe between two letters.

    >>> tokenise("Who's there? 'Tis Émile--stand, ho!")
    ["who's", 'there', 'tis', 'émile', 'stand', 'ho']
    """
    text = unicodedata.normalize("NFC", text.lower()).replace("\u2019", "'")
    # The \w of a regular expression leaves out the marks with which many scripts write vowels.
    letters = "".join(c for c in set(text) if unicodedata.category(c)[0] in "LM")
    return re.findall(f"[{letters}]+(?:'[{letters}]+)*", text) if letters else []


def as_words(text: Text) -> list[str]:
    """Return the words of a string, or a sequence of words as it is."""
    if isinstance(text, str):
        words = tokenise(text)
    else:
        words = list(text) if isinstance(text, Iterable) else []
    if not words or not all(isinstance(word, str) and word for word in words):
        raise DataError("There must be words: give a text, or a sequence of strings, none empty.")
    return words


class WordStream:
    """What comes next after a text of n words, under a Dirichlet process with concentration c.

    A word seen n_w times recurs with chance n_w / (n + c). A new word comes with chance
    c / (n + c), and is spelled by the base measure `spelling`, restricted to the words not yet
    seen. c defaults to its maximum-likelihood estimate.

    >>> stream = WordStream("to be or not to be", concentration=2)
    >>> round(stream.probability("be"), 6), stream.new_word_probability
    (0.25, 0.25)
    >>> 0 < stream.probability("question") < 1e-6
    True
    """

    def __init__(self, text: Text, concentration: float | None = None) -> None:
        words = as_words(text)
        self.counts = Counter(words)
        self.n_words = len(words)
        if concentration is None and len(self.counts) in (1, len(words)):
            raise DataError(
                f"The concentration cannot be fitted to {len(words):,} words that are all the same "
                "or all different. Add more text, or give the concentration."
            )
        restaurant = (
            ChineseRestaurant.fit(np.array(words, dtype=object))
            if concentration is None
            else ChineseRestaurant(concentration)
        )
        self.concentration = restaurant.concentration
        self.spelling = Spelling(self.counts)
        self._log_unseen = math.log1p(-np.exp(self.spelling.log_probability(self.counts)).sum())

    def __repr__(self) -> str:
        return (
            f"WordStream({self.n_words:,} words, {len(self.counts):,} distinct, "
            f"concentration={self.concentration:.4g})"
        )

    @property
    def new_word_probability(self) -> float:
        """The chance that the next word has never been seen."""
        return self.concentration / (self.n_words + self.concentration)

    def next_words(self, top: int = 10) -> pd.Series:
        """Return the chances of the likeliest next words."""
        commonest = dict(self.counts.most_common(arguments.whole_number(top, "top")))
        counts = pd.Series(commonest, name="chance", dtype=float).rename_axis("word")
        return counts / (self.n_words + self.concentration)

    def probability(self, word: str) -> float:
        """Return the chance that the next word is this one, exactly as it is written."""
        return math.exp(self.score_samples([word])[0])

    def score_samples(self, text: Text) -> Floats:
        """Return the log chance of each word as the next one, (words,). Nothing is learned."""
        words = as_words(text)
        distinct = dict.fromkeys(words)
        log_new = math.log(self.concentration) - self._log_unseen
        spelled = self.spelling.log_probability(distinct) + log_new
        log_mass = {
            word: math.log(self.counts[word]) if word in self.counts else new
            for word, new in zip(distinct, spelled, strict=True)
        }
        log_total = math.log(self.n_words + self.concentration)
        return np.array([log_mass[word] for word in words]) - log_total

    def perplexity(self, text: Text) -> float:
        """Return exp of minus the mean of `score_samples`, over seen and unseen words alike."""
        with np.errstate(over="ignore"):
            return float(np.exp(-self.score_samples(text).mean()))

    def expected_new_words(self, more: int) -> float:
        """Return c (psi(c + n + m) - psi(c + n)): the distinct new words among the next m."""
        more = arguments.whole_number(more, "more")
        # The words so far and the base measure together are a restaurant of concentration c + n.
        return self.new_word_probability * expected_tables(self.concentration + self.n_words, more)
