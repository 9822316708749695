import numpy as np
import pytest

from prostseg_utils.errors import InputError
from prostseg_utils.runner.notebooks import select
from prostseg_utils.runner.parameters import load_parameters


@pytest.mark.parametrize("profile", ["paper", "cpu", "demo"])
def test_every_profile_keeps_the_papers_millimetres(profile):
    p = load_parameters(profile).patchwise
    assert np.multiply(p.patch, p.spacing_mm).tolist() == [48, 60, 60]
    assert np.multiply(p.stride, p.spacing_mm).tolist() == [12, 20, 20]
    assert p.crop_px * p.spacing_mm[1] == 120


def test_cpu_keeps_the_thesis_recipes():
    paper, cpu = load_parameters("paper"), load_parameters("cpu")
    assert (cpu.cnn3d.training, cpu.cnn2d.training, cpu.asm) == (paper.cnn3d.training, paper.cnn2d.training, paper.asm)
    assert cpu.patchwise.folds == 10


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_type_it_equals_the_overrides(tmp_path, encoding):
    text = 'extends: cpu\n# été\nasm:\n  iterations:\xa0"10"\nsplit:\ncnn3d: {training: {learning_rate: 1e-5}}\n'
    (tmp_path / "mine.yml").write_text(text, encoding, newline="\r\n")
    typed = load_parameters(str(tmp_path / "mine.yml"))
    assert typed == load_parameters("cpu", ["asm.iterations = 10", "cnn3d.training.learning_rate=0.00001"])
    assert (typed.asm.iterations, typed.cnn3d.training.learning_rate, typed.cnn3d.training.epochs) == (10, 1e-5, 50)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("asm.iteration=3", "asm.iteration: no such parameter. Did you mean iterations"),
        ("asm.iterations=-1", "asm.iterations: .*greater than or equal to 0"),
        ("asm.shrinkage=0,1", "asm.shrinkage: .*got '0,1'"),
        ("asm.iterations", "NAME=VALUE"),
        ("asm.search_scales=[0.1]", "among profile_scales"),
        ("cnn3d.shape=[30,96,96]", "multiples of 8"),
        ("cnn3d.shape=[32,96", "not valid YAML"),
        ("split.rotation=4", "under 4"),
    ],
)
def test_a_wrong_override_is_named(override, message):
    with pytest.raises(InputError, match=message):
        load_parameters("cpu", [override])


def test_a_repeated_heading_is_not_silently_dropped(tmp_path):
    (tmp_path / "mine.yml").write_text("asm:\n  iterations: 3\nasm:\n  limit_sd: 2\n")
    with pytest.raises(InputError, match='duplicate key "asm"'):
        load_parameters(str(tmp_path / "mine.yml"))


def test_main_only_leaves_out_the_long_training_alone():
    assert set(select([])) - set(select([], main_only=True)) == {"09_beyond_the_papers"}


def test_only_takes_numbers_and_names():
    expected = ["02_cnn_3d", "05_active_shape_model"]
    assert select(["5", "02"]) == select(["02,05"]) == select(["notebooks/02_cnn_3d.ipynb", "05"]) == expected
    with pytest.raises(InputError, match="No notebook 42"):
        select(["42"])
