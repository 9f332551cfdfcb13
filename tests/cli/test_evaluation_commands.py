import json

import keras
import numpy as np
import pytest
from PIL import Image

import tfseqgen as tsg


@pytest.fixture
def pictures(folder):
    """Adds the folder `real`, the floats `fake.npz`, and the extractor `net.keras`."""
    pixels = np.random.default_rng(0).integers(0, 256, (20, 8, 8, 3), np.uint8)
    (folder / "real").mkdir()
    (folder / "real" / "notes.txt").touch()
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(folder / "real" / f"{number}.png")
    np.savez(folder / "fake.npz", pixels / 127.5 - 1)
    keras.Sequential([keras.Input((8, 8, 3)), keras.layers.GlobalAveragePooling2D()]).save(
        "net.keras"
    )


def test_images(run, folder, pictures):
    common = "fake.npz --extractor net.keras --value-range -1 1"
    status, out, _ = run(f"images real {common} --json --report report.html")
    result = json.loads(out)
    assert status == 0
    assert result["systems"]["generated"]["fid"]["value"] < 1e-6
    assert result["settings"]["skipped_files"] == 1
    assert result["verdict"]["outcome"] == "too_few"
    assert "data:image/png" in (folder / "report.html").read_text(encoding="utf-8")

    status, _, err = run("images real --extractor net.keras --save-statistics real.npz")
    assert (status, "skipped 1" in err) == (0, True)
    status, out, _ = run(f"images real.npz {common} --details")
    assert (status, "real images: 20" in out) == (0, True)
    assert out.startswith("Not tested: FID is")


def test_score(run):
    status, out, _ = run("score fr en --references fr --sources en --json")
    systems = json.loads(out)["systems"]
    assert status == 0
    assert (systems["fr"]["chrf"]["value"], systems["en"]["copied"]["value"]) == (100, 1)
    status, out, _ = run("score fr --classes french=fr english=en --label french --json")
    assert json.loads(out)["systems"]["fr"]["accuracy"]["value"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score fr --references short", "fr has 5 lines but short has 1"),
        ("score fr --report fr", "must end in .html"),
        ("score fr --language-model in.keras", "must be a LanguageModel"),
        ("score fr --classes en fr", "NAME=FILE"),
        ("images real missing", "missing: cannot read"),
        ("images real fake.npz", "fake.npz: float64 pixels need their value range"),
        ("images real fake.npz --value-range 0 1", "contradicts"),
        ("images real real --extractor 2015 --weights en", "en: not a plain PyTorch state dict"),
        ("images real real --extractor vgg", "keras, 2015, hf://OWNER/NAME"),
        ("images real", "give GENERATED"),
    ],
)
def test_a_mistake_is_one_line_and_status_two(run, folder, pictures, line, message):
    (folder / "short").write_text("a\n")
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_the_recipes_return_what_the_commands_print(run, folder, pictures):
    scores = tsg.recipes.score(folder / "fr", references="fr", sources="en")
    assert f"{scores}\n" == run(f"score {folder / 'fr'} --references fr --sources en")[1]
    pixels = np.load("fake.npz")["arr_0"]
    scores = tsg.recipes.images(
        pixels, pixels, extractor="net.keras", value_range=(-1, 1), metrics=["fid"]
    )
    assert scores["fid"].value < 1e-6
