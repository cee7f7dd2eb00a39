import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bayesdir.cli import main

FACE = np.tile(np.arange(60) < 30, (40, 1))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)

    def save(name, colours, noise):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.normal(colours, noise, (40, 60, 3)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(name)
        return pixels.reshape(-1, 3)

    for i in range(10):
        save(f"photos/red/{i}.png", (200, 60, 60), 60)
        save(f"photos/blue/{i}.png", (60, 60, 200), 60)
    pixels = save("face.png", np.where(FACE[..., None], (200, 150, 120), (40, 90, 160)), 5)
    Image.fromarray(FACE).save("truth.png")
    table = pd.DataFrame(pixels[:, ::-1], columns=list("BGR")).assign(label=2 - FACE.ravel())
    table.to_csv("pixels.csv", index=False)
    Path("line.txt").write_text("Né, né; to be or not to be, or to be", encoding="utf-8")


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(command.split()) == status
        return capsys.readouterr()

    return run


def test_images_writes_its_files_and_names_what_it_skips(run):
    Path("photos/broken.jpg").write_text("")
    out, err = run("images photos --k 1-3 --labels folders --sheet s.png --out c.csv --json")
    result = json.loads(out)
    assert (result["images"], result["k"], result["accuracy"]) == (20, 2, 1)
    assert list(result["skipped"]) == ["broken.jpg"]
    assert err.startswith("Warning: Skipped 'broken.jpg'")
    assert pd.read_csv("c.csv", index_col="image")["class"].to_dict() == result["classes"]
    with Image.open("s.png") as sheet:
        assert sheet.width > sheet.height > 200


def test_images_takes_labels_from_a_table_among_them(run):
    rows = ["Image,Label", "red/0.png,a", "red/1.png,a", "blue/0.png,b", "blue/1.png,a"]
    Path("photos/labels.csv").write_text("\n".join(rows))
    out, err = run("images photos --k 2 --labels photos/labels.csv")
    assert "Of 4 labelled images, 75.0% are right" in out
    assert not err


@pytest.mark.parametrize("source", ["pixels.csv", "face.png --masks truth.png"])
def test_skin_is_learned_and_found(run, source):
    trained = json.loads(run(f"skin train {source} --k 2 --recall 0.9 --save m.json --json").out)
    assert trained["false_positive_rate"] == (0 if source == "pixels.csv" else None)
    alone = json.loads(run("skin detect m.json face.png --no-regions --json").out)
    assert alone["skin_share"] == pytest.approx(0.45, abs=0.001)
    out, err = run("skin detect m.json face.png --mask mask.png --overlay overlay.png")
    assert "60 x 40 pixels" in out
    assert not err
    mask, overlay, face = (np.asarray(Image.open(f"{n}.png")) for n in ("mask", "overlay", "face"))
    assert (mask != 255 * FACE).mean() < 0.02
    np.testing.assert_array_equal((overlay != face).any(axis=2), mask > 0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_words_gives_the_chances(run, encoding):
    Path("text.txt").write_text(Path("line.txt").read_text("utf-8"), encoding=encoding)
    result = json.loads(run("words text.txt --concentration 9 --top 1 --word NÉ --json").out)
    assert result["next_word"] == pytest.approx({"to": 3 / 20, "né": 2 / 20})
    assert result["new_word_probability"] == 9 / 20


def test_words_reads_hamlet_and_draws_its_growth(run):
    out, err = run("words --example hamlet --plot growth.png")
    assert out.startswith("32,002 words, 4,771 distinct")
    assert not err
    assert Path("growth.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("module", "command"),
    [("PIL.Image", "images photos"), ("skimage.segmentation", "skin detect m.json face.png")],
)
def test_a_missing_extra_names_its_install_command(run, monkeypatch, module, command):
    run("skin train pixels.csv --k 1 --save m.json")
    monkeypatch.setitem(sys.modules, module, None)
    assert run(command, status=2).err.count('pip install ".[images]"') == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("images nowhere", "not a folder"),
        ("images photos --k 3-2", "a range"),
        ("images photos --sheet photos/red/0.png", "would overwrite"),
        ("images photos --sheet sheet.txt", ".png or .jpg"),
        ("images photos --labels pixels.csv", "image and label"),
        ("skin train face.png --save m.json", "--masks"),
        ("skin train photos --masks truth.png --save m.json", "not a folder"),
        ("skin train pixels.csv --save pixels.csv", "would overwrite"),
        ("skin train pixels.csv --save m.json --recall 95", "recall"),
        ("skin detect pixels.csv face.png", "not a skin model"),
        ("skin detect m.json face.png --overlay face.png", "would overwrite"),
        ("words nowhere.txt", "Cannot read"),
        ("words face.png", "not plain text"),
        ("words line.txt --encoding nonesuch", "--encoding"),
        ("words line.txt --word 42", "one word"),
    ],
)
def test_bad_input_exits_2_with_a_plain_message(run, command, message):
    out, err = run(command, status=2)
    assert message in err
    assert not out
