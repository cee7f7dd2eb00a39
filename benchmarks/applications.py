"""Time the three applications on synthetic pixels, images and words."""

from functools import partial

import numpy as np

from bayesdir.applications import study_words, summarise_images, train_skin
from benchmarks.tables import markdown
from benchmarks.timing import measure

TRAINING_PIXELS, PHOTOGRAPH = 10_867_932, (3000, 4000)
TONES = np.array([[0.42, 0.32, 0.26], [0.47, 0.31, 0.22], [0.38, 0.32, 0.30], [0.53, 0.29, 0.18]])
REPEATS = 3


def as_bytes(values):
    return values.clip(0, 255).round().astype(np.uint8)


def skin_pixels(n, rng):
    """Return four skin tones under light of any strength, with sensor noise."""
    lit = TONES[rng.integers(len(TONES), size=n)] * rng.uniform(120, 620, (n, 1))
    return as_bytes(rng.normal(lit, 6))


def photograph(rng):
    """Return noisy patches of random colour."""
    patches = rng.integers(256, size=(PHOTOGRAPH[0] // 250, PHOTOGRAPH[1] // 250, 3))
    return as_bytes(rng.normal(patches.repeat(250, axis=0).repeat(250, axis=1), 6))


def tiles(n, rng):
    """Return images of 128 x 96, each scattered about one of five colours."""
    colours = rng.uniform(60, 200, (5, 3))
    grain = rng.normal(0, 25, (96, 128, 3))
    return [as_bytes(grain + rng.normal(colours[i % 5], 10)) for i in range(n)]


def text(n, rng):
    """Return words whose frequencies follow Zipf's law."""
    return " ".join(map(str, rng.zipf(1.25, n))).translate(
        str.maketrans("0123456789", "etaoinshrd")
    )


def workloads():
    """Yield a name and the work."""
    rng = np.random.default_rng(0)
    pixels = skin_pixels(TRAINING_PIXELS, rng)
    yield "Skin: train on 10.9 million pixels, k = 8", partial(train_skin, pixels)
    model, patches = train_skin(pixels), photograph(rng)
    noise = rng.integers(256, size=patches.shape, dtype=np.uint8)
    yield "Skin: score 12 megapixels", partial(model.score_samples, patches)
    yield "Skin: score 12 megapixels of random colours", partial(model.score_samples, noise)
    yield "Skin: score, segment and vote, 12 megapixels", partial(model.detect, patches)
    for n in (600, 6000):
        cut = tiles(n, rng)
        yield f"Images: {n:,} of 128 x 96, k = 5", partial(summarise_images, cut, 5)
        yield f"Images: {n:,}, k from 1 to 8", partial(summarise_images, cut, range(1, 9))
    for n in (32_000, 320_000):
        words = text(n, rng)
        yield f"Words: fit and test {n:,}", lambda words=words: study_words(words).perplexity


def main():
    rows = []
    for name, work in workloads():
        best = min((measure(work) for _ in range(REPEATS)), key=lambda cost: cost.wall)
        rows.append([name, f"{best.wall:.2f}", f"{best.cpu:.2f}"])
    print(markdown([f"Work, best of {REPEATS}", "Elapsed, s", "CPU, s"], rows))
