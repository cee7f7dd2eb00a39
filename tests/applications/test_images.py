import numpy as np
import pytest
from matplotlib.figure import Figure

import bayesdir as bd
from bayesdir.applications import agreement, summarise_images, write_image

COLOURS = {"red": (200, 30, 30), "cream": (230, 230, 200), "blue": (30, 30, 200)}
LABELS = np.repeat(list(COLOURS), 20)


def scattered(noise):
    rng = np.random.default_rng(0)
    return [rng.normal(COLOURS[name], noise, (24, 32, 3)).clip(0, 255).round() for name in LABELS]


@pytest.fixture(scope="module")
def summary():
    return summarise_images(scattered(50), range(1, 6), labels=LABELS)


def test_the_criterion_finds_the_classes(summary):
    assert (summary.fit.k, summary.accuracy, summary.blurred) == (3, 1, False)
    np.testing.assert_array_equal(summary.confusion, 20 * np.eye(3))


def test_a_representative_is_the_member_nearest_its_class_mean(summary):
    for j, names in summary.members.items():
        rows = summary.histograms.loc[sorted(names)]
        overlap = np.sqrt(rows * rows.mean()).sum(axis=1)
        assert summary.representatives[j] == overlap.idxmax()


def test_the_contact_sheet_has_a_row_of_each_class(summary):
    sheet = summary.plot(Figure().subplots(), per_class=4).images[0].get_array()
    for j, row in enumerate(np.split(sheet, 3)):
        drawn = row[(row < 255).any(axis=2)]
        assert len(drawn) == pytest.approx(4 * 24 * 32, rel=0.05)
        colour = COLOURS[LABELS[summary.representatives[j]]]
        np.testing.assert_allclose(drawn.mean(axis=0), colour, atol=15)


def test_empty_bins_are_zeros_unless_a_pseudocount_fills_them():
    plain, padded = (summarise_images(scattered(50), 3, pseudocount=c) for c in (0, 2))
    assert "presence" in plain.fit.params
    assert "presence" not in padded.fit.params
    bins = plain.histograms.shape[1]
    np.testing.assert_allclose(padded.histograms, (768 * plain.histograms + 2) / (768 + 2 * bins))


@pytest.mark.parametrize(
    "images",
    [scattered(0), scattered(8), np.repeat(scattered(50)[::20], 20, axis=0)],
    ids=["flat", "nearly flat", "repeated"],
)
def test_images_that_hardly_vary_are_still_told_apart(images):
    summary = summarise_images(images, range(1, 5), labels=LABELS)
    assert summary.purity == 1  # stray pixels may split a class, but never join two
    assert summarise_images(images, 3, labels=LABELS).accuracy == 1
    assert "noise was added" in repr(summary)


def test_unreadable_files_are_named_and_skipped(tmp_path):
    for i, (label, image) in enumerate(zip(LABELS, scattered(50), strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        write_image(tmp_path / label / f"{i}.png", image)
    (tmp_path / "red/cut.png").write_bytes((tmp_path / "red/0.png").read_bytes()[:500])
    (tmp_path / "notes.jpg").write_text("not an image")
    (tmp_path / ".hidden").write_text("")
    write_image(tmp_path / "clear.png", np.zeros((4, 4, 4)))
    with pytest.warns(bd.FitWarning) as caught:
        summary = summarise_images(tmp_path, 3, labels="folders")
    assert list(summary.skipped) == ["clear.png", "notes.jpg", "red/cut.png"]
    assert all(name in str(w.message) for name, w in zip(summary.skipped, caught, strict=True))
    assert (len(summary.assignments), summary.accuracy) == (60, 1)


def test_accuracy_is_that_of_the_published_confusion_matrix():
    published = np.diag([101, 120, 108, 104, 127])
    published[[0, 1, 3, 3, 4, 4], [2, 3, 1, 4, 1, 3]] = [10, 13, 6, 4, 2, 5]
    labels, classes = np.indices((5, 5)).reshape(2, -1).repeat(published.ravel(), axis=1)
    table = agreement.confusion(labels, (classes + 2) % 5)
    np.testing.assert_array_equal(table, published)
    assert agreement.accuracy(table) == 560 / 600


def test_splitting_a_label_costs_accuracy_but_not_purity():
    table = agreement.confusion(list("aaabb"), [0, 0, 1, 2, 2])
    assert (agreement.accuracy(table), agreement.purity(table)) == (0.8, 1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"images": scattered(50)[:1]}, "two images or more"),
        ({"images": scattered(0)[:5]}, "same histogram"),
        ({"images": 3}, "must be a folder"),
        ({"labels": ["a"]}, "1 labels for 60 images"),
        ({"labels": {"nowhere.png": "a"}}, "No label belongs"),
        ({"labels": 3}, "labels must be"),
        ({"pseudocount": -1}, "pseudocount"),
        ({"k": 61}, "more than the 60"),
        ({"criterion": "best"}, "criterion"),
    ],
)
def test_bad_input_is_refused(settings, message):
    with pytest.raises(bd.DataError, match=message):
        summarise_images(**{"images": scattered(50)} | settings)
