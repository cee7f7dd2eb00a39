import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayesdir as bd
from bayesdir.applications import (
    SkinModel,
    chromaticity,
    masked_pixels,
    read_pixels,
    train_skin,
    write_image,
)
from bayesdir.applications.regions import vote

ALPHA = np.array([[420.0, 320, 260], [250, 150, 100]])


def skin(n, seed=0):
    rng = np.random.default_rng(seed)
    shares = np.vstack([rng.dirichlet(ALPHA[0], 3 * n // 4), rng.dirichlet(ALPHA[1], n // 4)])
    return (shares * rng.uniform(250, 420, (n, 1))).clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def model():
    return train_skin(skin(40_000), 2)


def test_training_recovers_the_mixture(model):
    np.testing.assert_allclose(model.weights, [0.75, 0.25], atol=0.01)
    np.testing.assert_allclose(model.alpha, ALPHA, rtol=0.05)


def test_pooled_colours_give_the_fit_of_every_pixel():
    pixels = skin(4000).repeat(np.arange(4000) // 1000 + 1, axis=0)
    pooled, plain = train_skin(pixels, 2), bd.Mixture(2).fit_em(chromaticity(pixels))
    np.testing.assert_allclose(pooled.weights, plain.weights, atol=0.002)
    np.testing.assert_allclose(pooled.alpha, plain.alpha, rtol=0.01)


def test_batches_train_like_one_array(model):
    assert train_skin(iter(np.split(skin(40_000), 4)), 2).to_dict() == model.to_dict()


@pytest.mark.parametrize("shape", [(50,), (300, 300)], ids=["directly", "by a table of colours"])
def test_scores_are_the_mixture_density(model, shape):
    pixels = np.random.default_rng(0).integers(1, 256, (*shape, 3))
    shares = chromaticity(pixels).reshape(-1, 3).T
    logs = np.array([stats.dirichlet(alpha).logpdf(shares) for alpha in model.alpha])
    expected = special.logsumexp(logs, axis=0, b=model.weights[:, None]).reshape(shape)
    np.testing.assert_allclose(model.score_samples(pixels), expected, atol=1e-8)
    np.testing.assert_array_equal(model.predict(pixels), expected >= model.threshold)


@pytest.mark.parametrize("recall", [0.5, 0.9, 0.99])
def test_the_threshold_gives_the_chosen_recall(model, recall):
    calibrated = model.calibrated(skin(20_000, 1), recall)
    assert recall <= calibrated.predict(skin(20_000, 1)).mean() < recall + 0.001
    assert calibrated.predict(skin(20_000, 2)).mean() == pytest.approx(recall, abs=0.015)


def test_black_is_not_skin_even_where_grey_is():
    greyish = train_skin(np.random.default_rng(0).normal(150, 10, (2000, 3)).round(), 1)
    pixels = np.uint8([[0, 0, 0], [255, 0, 0], [150, 150, 150]])
    assert np.isfinite(greyish.score_samples(pixels)).all()
    assert greyish.predict(pixels).tolist() == [False, False, True]


@pytest.mark.filterwarnings("error")
def test_clipped_white_does_not_collapse_a_component():
    trained = train_skin(np.vstack([skin(8000), np.full((2000, 3), 255)]), 3)
    assert trained.converged
    assert trained.alpha.sum(axis=1).max() < 1e7


def test_a_region_needs_over_three_quarters_of_its_visible_pixels():
    regions = np.arange(3, dtype=np.int32).repeat(8).reshape(3, 8)
    passed = np.arange(8) < np.array([[7], [6], [1]])
    np.testing.assert_array_equal(vote(passed, regions, 0.75, None), regions == 0)
    visible = np.broadcast_to(np.arange(8) < 7, (3, 8))
    np.testing.assert_array_equal(vote(passed, regions, 0.75, visible), (regions < 2) & visible)


@pytest.mark.parametrize("side", [80, 800], ids=["as it is", "segmented on a smaller copy"])
def test_regions_fill_holes_and_drop_specks(model, side):
    truth = np.zeros((side, side + 40), bool)
    truth[side // 4 : side // 2, side // 2 :] = True
    flipped = np.random.default_rng(0).random(truth.shape) < 0.1
    tones = np.uint8([[[70, 70, 70], [84, 64, 52]], [[200, 180, 170], [210, 160, 130]]])
    image = tones[truth.astype(int), (truth ^ flipped).astype(int)]
    found = model.detect(image)
    np.testing.assert_array_equal(found.pixel_mask, truth ^ flipped)
    assert (found.mask != truth).mean() < 0.02
    np.testing.assert_array_equal((found.overlay() != image).any(axis=2), found.mask)


@pytest.mark.parametrize("share", [0.75, None])
def test_transparent_pixels_are_not_skin(model, share):
    image = np.full((20, 20, 4), [210, 160, 130, 255])
    image[:, 10:, 3] = 0
    np.testing.assert_array_equal(model.detect(image, share).mask, image[..., 3] > 0)


def test_a_saved_model_scores_the_same(model, tmp_path):
    model.save(tmp_path / "skin.json")
    loaded = SkinModel.load(tmp_path / "skin.json")
    assert loaded.threshold == model.threshold
    np.testing.assert_array_equal(loaded.score_samples(skin(40)), model.score_samples(skin(40)))


@pytest.mark.parametrize(
    "change",
    [
        {"format": "x"},
        {"version": 2},
        {"alpha": [[1, 2]]},
        {"weights": [1, 1]},
        {"threshold": None},
    ],
)
def test_a_damaged_model_is_refused(model, tmp_path, change):
    (tmp_path / "skin.json").write_text(json.dumps(model.to_dict() | change))
    with pytest.raises(bd.DataError, match=r"skin\.json"):
        SkinModel.load(tmp_path / "skin.json")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pixels": np.zeros((50, 3))}, "other than black"),
        ({"pixels": np.full((50, 3), [200, 150, 120])}, "distinct chromaticities"),
        ({"pixels": np.ones((50, 4))}, "last axis"),
        ({"pixels": [skin(40), skin(80)]}, "differ in shape"),
        ({"pixels": pd.DataFrame({"R": 9, "G": 8, "B": 7, "label": [1, 2]})}, "several labels"),
        ({"recall": 95}, "recall"),
        ({"k": 0}, "k"),
    ],
)
def test_bad_training_input_is_refused(settings, message):
    with pytest.raises(bd.DataError, match=message):
        train_skin(**{"pixels": skin(400)} | settings)


def test_a_table_may_have_its_own_label_or_none():
    pixels, is_skin = read_pixels(StringIO("b;g;r;Skin\n3;2;1;no\n6;5;4;Yes\n"), "yes")
    assert pixels[is_skin].tolist() == [[4, 5, 6]]
    assert read_pixels(StringIO("R,G,B\n3,2,1\n6,5,4\n"))[1].tolist() == [True, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3\n4,5,6\n", "R, G and B"),
        ("R,G,B\n1,2,300\n", "0 to 255"),
        ("R,G,B\n1,2,3\n1,,3\n", "missing"),
        ("R,G,B,kind\n1,2,3,1\n", "marks the skin"),
        ("R,G,B,label\n1,2,3,2\n", "--skin-label"),
    ],
)
def test_a_bad_table_is_refused(text, message):
    with pytest.raises(bd.DataError, match=message):
        read_pixels(StringIO(text))


IMAGE, MASK = skin(100).reshape(10, 10, 3), np.tri(10, dtype=bool)


@pytest.mark.parametrize("mask", [MASK, MASK.astype(np.uint8), np.where(MASK, 250, 5)])
def test_a_mask_picks_its_bright_pixels(mask):
    np.testing.assert_array_equal(list(masked_pixels(IMAGE, mask)), [IMAGE[MASK]])
    np.testing.assert_array_equal(list(masked_pixels([IMAGE] * 2, [mask] * 2)), [IMAGE[MASK]] * 2)


def test_folders_are_paired_by_name(tmp_path):
    (tmp_path / "masks").mkdir()
    for name, image in {"a": IMAGE, "b": IMAGE[::-1], "masks/b": MASK}.items():
        write_image(tmp_path / f"{name}.png", image)
    with pytest.warns(bd.FitWarning, match=r"a\.png"):
        batches = list(masked_pixels(tmp_path, tmp_path / "masks"))
    np.testing.assert_array_equal(batches, [IMAGE[::-1][MASK]])


def test_masks_must_match_their_images():
    with pytest.raises(bd.DataError, match="same size"):
        list(masked_pixels(IMAGE, MASK[1:]))
    with pytest.raises(bd.DataError, match="one mask for each"):
        list(masked_pixels([IMAGE] * 2, [MASK]))
