"""Improve a binary tree by finding the best nesting of a few neighbouring subtrees at a time."""

from collections.abc import Callable

import numpy as np

from bayesdir.arrays import Floats, Ints
from bayesdir.trees.evidence import best_nesting

_LEAST_GAIN = 0.05  # nats: above the error of a split's evidence, so that the search ends
_MOST_SWEEPS = 30  # each moves a subtree several levels; real tables settle within ten


class Search:
    """A binary tree over groups of parts. A node is the set of its groups, as the bits of an int.

    `merges` are the pairs of a SciPy linkage, `groups` the (groups, rows) amounts, and `evidence`
    is `split_evidence` for those rows.
    """

    def __init__(self, merges: Ints, groups: Floats, evidence: Callable[[Floats], Floats]) -> None:
        nodes = [1 << group for group in range(len(groups))]
        self.amounts = dict(zip(nodes, groups, strict=True))
        self.sides: dict[int, tuple[int, int]] = {}
        self.scores: dict[int, float] = {}
        self._evidence = evidence
        for left, right in merges:
            nodes.append(self._join(nodes[left], nodes[right]))
        self.root = nodes[-1]

    def _join(self, left: int, right: int) -> int:
        self.sides[left | right] = left, right
        self.amounts[left | right] = self.amounts[left] + self.amounts[right]
        return left | right

    def climb(self, window: int) -> float:
        """Renest `window` subtrees below each split until nothing gains; return the evidence."""
        tried: set[frozenset[int]] = set()
        for _ in range(_MOST_SWEEPS):
            known, pending = len(tried), [self.root]
            while pending:
                top = pending.pop()
                subtrees, splits = self._window(top, window)
                if (key := frozenset(subtrees)) not in tried:
                    tried.add(key)
                    self._renest(subtrees, splits)
                if self.root == top and len(splits) == len(self.sides):
                    break  # the window held the whole tree
                pending += [side for side in self.sides[top] if side in self.sides]
            if len(tried) == known:
                break
        return sum(self.scores[split] for split in self.sides)

    def _window(self, top: int, size: int) -> tuple[list[int], list[int]]:
        """Open splits from `top`, level by level; return the subtrees reached and those splits."""
        subtrees, splits = [top], list[int]()
        while len(subtrees) < size and (split := next(filter(self.sides.get, subtrees), 0)):
            subtrees.remove(split)
            subtrees += self.sides[split]
            splits.append(split)
        return subtrees, splits

    def _renest(self, subtrees: list[int], splits: list[int]) -> None:
        table = self._evidence(np.array([self.amounts[node] for node in subtrees]))
        bits = {node: 1 << place for place, node in enumerate(subtrees)}
        for split in reversed(splits):
            left, right = sorted(bits[side] for side in self.sides[split])
            bits[split], self.scores[split] = left | right, table[left | right, left]
        best, lefts = best_nesting(table)
        if best < sum(self.scores[split] for split in splits) + _LEAST_GAIN:
            return
        for split in splits:
            del self.sides[split], self.amounts[split], self.scores[split]

        def build(whole: int) -> int:
            if not (left := int(lefts[whole])):
                return subtrees[whole.bit_length() - 1]
            node = self._join(build(left), build(whole - left))
            self.scores[node] = table[whole, left]
            return node

        build(len(table) - 1)
