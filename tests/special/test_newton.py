import numpy as np
from numpy.testing import assert_allclose

from bayesdir.special.newton import Derivatives, ascend

TOPS = np.array([[1.0, -2.0], [8.0, 0.5], [-6.0, 3.0]])


def hills(point):
    """Minus ln cosh, on which plain Newton steps diverge from more than about one away."""
    offset = point - TOPS
    value = -np.log(np.cosh(offset)).sum(axis=1)
    return Derivatives(value, -np.tanh(offset), np.cosh(offset) ** -2, np.zeros((3, 1, 2)))


def test_each_problem_reaches_its_top_from_far_away():
    assert_allclose(ascend(hills, np.zeros((3, 2)), 1e-18, (-20.0, 20.0)), TOPS, atol=1e-8)


def test_a_top_beyond_a_bound_stops_at_the_bound():
    found = ascend(hills, np.zeros((3, 2)), 1e-18, (-4.0, 5.0))
    assert_allclose(found, TOPS.clip(-4, 5), atol=1e-3)


def test_a_short_run_never_ends_below_its_start():
    start = TOPS + 0.9
    for steps in range(1, 5):
        assert (
            hills(ascend(hills, start, 1e-18, (-20.0, 20.0), steps)).value > hills(start).value
        ).all()
