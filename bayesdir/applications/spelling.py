"""A distribution over all spellings: the base measure for words never seen."""

from collections.abc import Collection

import numpy as np

from bayesdir.arrays import Floats, Ints

_EDGE = 0xFF  # starts and ends each word; UTF-8 never uses this byte
_BACKOFF = 10.0  # pseudo-bytes that pull each row towards the bytes' overall frequencies


class Spelling:
    """A Markov chain on UTF-8 bytes, fitted to distinct words, that sums to one over byte strings.

    P(b | a) = (n_ab + 10 u_b) / (n_a + 10), where u_b = (n_b + 1/256) / (n + 1): each row is the
    mean of a Dirichlet posterior. No word is empty, and every other has a positive probability.
    """

    def __init__(self, words: Collection[str]) -> None:
        counts = np.bincount(_steps(words), minlength=256 * 256).reshape(256, 256)
        overall = (counts.sum(axis=0) + 1 / 256) / (counts.sum() + 1)
        smoothed = counts + _BACKOFF * overall
        smoothed[_EDGE, _EDGE] = 0
        self.transitions = smoothed / smoothed.sum(axis=1, keepdims=True)

    def log_probability(self, words: Collection[str]) -> Floats:
        """Return the log probability of each word, (words,)."""
        steps = _steps(words)
        starts = np.flatnonzero(steps // 256 == _EDGE)
        return np.add.reduceat(np.log(self.transitions.ravel()[steps]), starts)


def _steps(words: Collection[str]) -> Ints:
    """Return 256 a + b for each byte b after a byte a, through all the words and their edges."""
    spelled = (word.encode(errors="surrogatepass") for word in words)
    symbols = np.frombuffer(bytes([_EDGE]).join([b"", *spelled, b""]), np.uint8).astype(np.int64)
    return 256 * symbols[:-1] + symbols[1:]
