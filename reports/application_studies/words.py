"""The Dirichlet process on the words of Hamlet."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import bayesdir as bd
from bayesdir.applications import WordStudy, study_words, tokenise
from bayesdir.applications.figures import save_plot
from reports.application_studies.tables import markdown_table


def column(study: WordStudy) -> dict[str, str]:
    seen = study.training.score_samples(study.held_out)[~study.unseen]
    checks = study.checks()
    gap = (study.growth["real"] - study.growth["expected"]) / study.growth["sd"].clip(lower=1)
    return {
        "Concentration, fitted to the training words": f"{study.training.concentration:,.0f}",
        "Held-out perplexity, all words": f"{study.perplexity:,.0f}",
        "The same, over the words seen in training": f"{np.exp(-seen.mean()):,.0f}",
        **{
            f"{name.capitalize()}: predicted, real": f"{predicted:,.0f}, {real:,.0f}"
            for name, (predicted, real) in checks.iterrows()
        },
        "Real less expected vocabulary at its furthest, in sd": f"{gap[gap.abs().idxmax()]:+.1f}",
    }


def section(figures: Path) -> str:
    """Fit the play, a shuffle of it and a simulation, draw the misfit, and return the Markdown."""
    words = tokenise(bd.datasets.load("hamlet"))
    study = study_words(words)
    stream = study.stream
    seats = bd.ChineseRestaurant(stream.concentration).sample(len(words), seed=0)
    vocabulary = list(stream.counts)
    # A simulation may open more tables than the play has words.
    simulated = [vocabulary[j % len(vocabulary)] + "'" * (j // len(vocabulary)) for j in seats]
    studies = {
        "Hamlet": study,
        "Hamlet shuffled": study_words(np.random.default_rng(0).permutation(words).tolist()),
        "Drawn from the fitted process": study_words(simulated),
    }
    table = pd.DataFrame({name: column(each) for name, each in studies.items()})

    left, right = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")[1]
    study.plot(left)
    for (name, each), colour in zip(studies.items(), ("black", "C3", "C2"), strict=True):
        right.plot(each.growth["real"] - each.growth["expected"], color=colour, label=name)
    band = 2 * study.growth["sd"]
    right.fill_between(band.index, -band, band, color="C0", alpha=0.2, linewidth=0, label="± 2 sd")
    right.set(xlabel="words read", ylabel="real less expected distinct words")
    right.spines[["top", "right"]].set_visible(False)
    right.legend(frameon=False, loc=(0.14, 0.5), fontsize="small")
    save_plot(left, figures / "vocabulary_growth.png", dpi=90)

    once = study.checks()["real"].iloc[-1]
    likeliest = ", ".join(f'"{word}" ({p:.4f})' for word, p in stream.next_words(3).items())
    return f"""\
## The words of Hamlet

The play, with its speakers' names and stage directions, has {stream.n_words:,} words,
{len(stream.counts):,} of them distinct. The fitted concentration is {stream.concentration:,.0f}, so
the next word is new with chance {stream.new_word_probability:.4f}. The likeliest next words are
{likeliest}.

Fitted to the first {study.training.n_words:,} words, the model has a perplexity of
{study.perplexity:,.0f} on the last {len(study.held_out):,}. That charges each unseen word its whole
spelling. The base measure is a Markov chain on UTF-8 bytes with an end-of-word symbol, fitted to
the distinct training words and renormalised over the strings that are not among them, so all next
words together have probability one.

![Real and predicted growth of the vocabulary](figures/vocabulary_growth.png)

{markdown_table(table.rename_axis("Measure"))}

The process does not fit. Maximum likelihood makes the expected curve end at the real vocabulary, so
the test is the path between, and the forecast. A Dirichlet process grows its vocabulary like ln n,
and the play has a longer tail of rare words: Good and Turing's estimate of the chance of a new
word, the share of the text used once, is {once / stream.n_words:.4f}. Shuffling makes the words
exchangeable and leaves most of the misfit, so their order is the lesser cause. The last column
shows the same checks where the model is true. The band is that of a known concentration, and is too
wide near the end.
"""
