import math
from collections import Counter

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayesdir as bd
from bayesdir.applications import WordStream, study_words, tokenise
from bayesdir.applications.spelling import Spelling

LINE = "to be or not to be that is the question"


def continued(words, more, concentration, rng):
    """Copy a random earlier word, or coin a new one."""
    words = list(words)
    for n in range(len(words), len(words) + more):
        position = rng.random() * (n + concentration)
        words.append(words[int(position)] if position < n else f"w{n}")
    return words


@pytest.fixture(scope="module")
def hamlet():
    return study_words(bd.datasets.load("hamlet"))


def test_words_of_any_script_stay_whole():
    assert tokenise("हिन्दी Cafe\u0301, o\u2019er 42") == ["हिन्दी", "café", "o'er"]


def test_a_spelling_is_the_product_of_its_steps():
    spelling = Spelling(["ab", "b"])
    steps, edge, (a, b) = spelling.transitions, 255, b"ab"
    expected = [steps[edge, b] * steps[b, a] * steps[a, edge], steps[edge, a] * steps[a, edge]]
    np.testing.assert_allclose(np.exp(spelling.log_probability(["ba", "a"])), expected)
    # The sum over every string of every length is a geometric series of matrices.
    endings = np.linalg.solve(np.eye(edge) - steps[:edge, :edge], steps[:edge, edge])
    assert steps[edge, :edge] @ endings == pytest.approx(1)


def test_unseen_words_share_the_chance_of_a_new_word():
    stream = WordStream(LINE, concentration=5)
    *seen, unseen = np.exp(stream.spelling.log_probability([*stream.counts, "bet"]))
    assert stream.probability("bet") == pytest.approx(5 / 15 * unseen / (1 - sum(seen)))
    assert sum(map(stream.probability, stream.counts)) == pytest.approx(10 / 15)
    assert stream.next_words(2).to_dict() == {"to": 2 / 15, "be": 2 / 15}


def test_perplexity_is_the_inverse_geometric_mean_chance():
    assert WordStream(LINE, 5).perplexity("to question") == pytest.approx(15 / math.sqrt(2))


def test_expected_new_words_match_a_simulation():
    rng = np.random.default_rng(0)
    new = [len(set(continued(LINE.split(), 30, 5, rng))) - 8 for _ in range(2000)]
    assert WordStream(LINE, 5).expected_new_words(30) == pytest.approx(np.mean(new), abs=0.15)


def test_the_checks_pass_where_the_model_is_true():
    study = study_words(continued([], 20_000, 500, np.random.default_rng(0)))
    checks, growth = study.checks(), study.growth
    assert study.stream.concentration == pytest.approx(500, rel=0.1)
    assert ((checks["real"] - checks["predicted"]).abs() < 3 * checks["predicted"] ** 0.5).all()
    assert ((growth["real"] - growth["expected"]).abs() <= 3 * growth["sd"] + 1).all()


def test_the_concentration_maximises_the_likelihood(hamlet):
    def log_likelihood(c):
        return 4771 * math.log(c) + math.lgamma(c) - math.lgamma(c + 32_002)

    assert (len(hamlet.stream.counts), hamlet.stream.n_words) == (4771, 32_002)
    nearby = hamlet.stream.concentration * np.array([0.999, 1, 1.001])
    assert max(nearby, key=log_likelihood) == hamlet.stream.concentration


def test_the_held_out_end_takes_no_part_in_training(hamlet):
    words = tokenise(bd.datasets.load("hamlet"))
    assert hamlet.held_out == words[-6400:]
    assert hamlet.training.counts == Counter(words[:-6400])


def test_hamlet_outgrows_the_forecast_and_the_plot_shows_it(hamlet):
    checks = hamlet.checks()
    assert (checks["real"] > 1.5 * checks["predicted"]).all()
    real, fitted, forecast = (line.get_ydata() for line in hamlet.plot(Figure().subplots()).lines)
    assert (real[-1], round(fitted[-1])) == (4771, 4771)
    assert forecast[-1] < 4500


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"text": "1, 2, 3"}, "must be words"),
        ({"text": [1, 2]}, "must be words"),
        ({"text": "word"}, "too few"),
        ({"text": "no word comes twice here"}, "words that are all the same or all different"),
        ({"held_out": 20}, "held_out"),
        ({"concentration": -1}, "concentration"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(bd.DataError, match=message):
        study_words(**{"text": LINE} | settings)
