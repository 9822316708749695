"""Every notebook has run once, in the `demo` fixture. These tests check what each wrote."""

import json
import re
import shutil

import keras
import nbformat
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from bs4 import BeautifulSoup
from PIL import Image
from scipy import stats
from support import ROOT, SOURCE_CAPTIONS, runall

from prostseg_utils.data.files import read_volume
from prostseg_utils.data.labels import read_mask
from prostseg_utils.data.resample import to_scan_grid, to_working_grid
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError
from prostseg_utils.metrics.scores import dice
from prostseg_utils.metrics.tables import THESIS_METHODS, paper_methods
from prostseg_utils.preprocess.intensity import network_input
from prostseg_utils.preprocess.masks import clean_up
from prostseg_utils.runner.exhibits import TABLE_CAPTIONS, exhibits
from prostseg_utils.runner.notebooks import NOTEBOOKS
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.run import Run

MAIN_METHODS = [*THESIS_METHODS, *paper_methods([0.1, 0.2, 0.3, 0.4])]


@pytest.fixture(scope="module")
def record(demo):
    return json.loads((demo.folder / "run.json").read_text())


@pytest.fixture(scope="module")
def metrics(demo):
    return pd.read_csv(demo.folder / "metrics.csv")


def table(demo, name):
    return pd.read_csv(demo.folder / "tables" / f"{name}.csv")


def test_what_the_terminal_shows(demo):
    assert demo.stdout.startswith("Data: phantoms (synthetic). Profile: demo")
    assert re.search(r"3D CNN: epoch \d+/25, loss \d", demo.stdout)
    assert demo.stdout.rstrip().endswith("python runall.py --data promise12 --main-only")
    assert not re.search("tensorflow|oneDNN|cuda|absl", demo.stdout, re.IGNORECASE)
    assert demo.stderr == ""


def test_the_record(record):
    assert list(record["notebooks"]) == list(NOTEBOOKS) == sorted(p.stem for p in ROOT.glob("notebooks/*.ipynb"))
    assert all(entry["seconds"] > 0 for entry in record["notebooks"].values())
    assert len(set(record["data_checksums"].values())) == 20
    assert record["versions"]["keras"] == keras.__version__


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_each_notebook_is_clean_and_ran_whole(demo, record, name):
    source = [cell for cell in nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in source)
    assert sum("parameters" in cell.metadata.get("tags", []) for cell in source) == 1
    executed = [c for c in nbformat.read(demo.folder / "notebooks" / f"{name}.ipynb", 4).cells if c.cell_type == "code"]
    outputs = [output for cell in executed for output in cell.outputs]
    assert all(cell.execution_count for cell in executed)
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
    figures = [file for file in record["notebooks"][name]["files"] if file.endswith(".png")]
    viewers = sum("run.explore(" in cell.source for cell in source)
    assert sum("image/png" in output.get("data", {}) for output in outputs) - viewers == len(figures) > 0


def test_every_figure_and_table_of_the_sources_is_there_under_its_number(demo, record):
    assert len(SOURCE_CAPTIONS) == 48 + 13
    shown = [exhibit for entry in record["notebooks"].values() for exhibit in exhibits(demo.folder, entry)]
    by_number = {exhibit.caption.partition(" · ")[0]: exhibit for exhibit in shown}
    report = (demo.folder / "report.html").read_text(encoding="utf-8")
    for caption in SOURCE_CAPTIONS:
        source, kind, number = caption.lower().split()
        name = f"{source}_{number.replace('.', '_')}"
        file = f"figures/{name}.png" if kind == "fig." else f"tables/{name}.csv"
        assert by_number[caption].path == demo.folder / file and f"<figcaption>{caption} · " in report
    assert all(e.path.stem in TABLE_CAPTIONS and len(e.table) for e in shown if e.table is not None)


def test_the_report_needs_no_other_file(demo, phantoms):
    page = BeautifulSoup((demo.folder / "report.html").read_text(encoding="utf-8"), "html.parser")
    assert all(tag["src"].startswith("data:") for tag in page.select("[src]"))
    assert all(page.find(id=tag["href"].removeprefix("#")) for tag in page.select("[href]"))
    assert sorted(option.text.split()[0] for option in page.select("#case option")) == list(phantoms)
    assert len(page.select("[data-outline]")) == 7 and page.select("#mode option")


def test_everything_is_marked_synthetic(demo):
    figures = sorted(demo.folder.glob("figures/*.png"))
    for path in figures:
        corner = np.asarray(Image.open(path).convert("RGB"), int)[-30:, -220:]
        assert (np.abs(corner - (220, 20, 60)).sum(axis=-1) < 60).sum() > 50, path.name
    for path in [demo.folder / "metrics.csv", *demo.folder.glob("tables/*.csv")]:
        assert set(pd.read_csv(path)["data"]) == {"synthetic"}
    report = (demo.folder / "report.html").read_text(encoding="utf-8")
    assert "synthetic phantoms" in report
    assert report.count('src="data:image/png') == len(figures)


def test_01_puts_every_scan_on_the_standard_scale(demo, phantoms):
    for case in phantoms:
        voxels = read_volume(demo.folder / "preprocessed" / f"{case}.nii").voxels
        assert np.percentile(voxels, [2, 99.5]) == pytest.approx([0, 255], abs=0.1)


def test_02_builds_table_3_1(demo):
    layers = table(demo, "thesis_3_1")
    assert layers["parameters"].sum() == 1_192_593
    assert layers["parameters"][layers["layer"] == "Conv3DTranspose"].tolist() == [131200, 32832, 8224]
    assert layers["output_shape"][layers["layer"] == "Concatenate"].tolist()[-1] == "48 × 24 × 512 × 512"


@pytest.mark.parametrize("method", ["cnn3d", "cnn2d"])
def test_02_and_03_store_the_networks_that_made_their_masks(demo, record, method):
    case = record["split"]["test"][0]
    image = read_volume(demo.folder / "preprocessed" / f"{case}.nii")
    if method == "cnn3d":
        grid = image.grid.working((3, 2, 2), (24, 48, 48))
    else:
        grid = image.grid.working((image.grid.spacing_mm[0], 1.5, 1.5), (image.grid.shape[0], 64, 64))
    model = keras.saving.load_model(demo.folder / "models" / f"{method}.keras")
    inputs = network_input(to_working_grid(image, grid), (0, 255)).reshape(-1, *model.input_shape[1:])
    probability = to_scan_grid(Volume(model.predict_on_batch(inputs).reshape(grid.shape), grid), image.grid)
    mask = clean_up(probability.above(0.5))
    assert dice(mask.voxels, read_mask(demo.folder / "masks" / method / f"{case}.nii.gz").voxels) > 0.97


def test_04_and_05_give_every_case_the_same_landmarks(demo, phantoms):
    count = np.load(demo.folder / "models" / "rays.npz")["kept"].sum()
    assert 800 < count <= 4 * 218
    refined = np.load(demo.folder / "landmarks" / "cnn3d_asm.npz")
    assert all(refined[case].shape == (count, 3) and np.isfinite(refined[case]).all() for case in phantoms)
    model = np.load(demo.folder / "models" / "shape_model.npz")
    assert model["variances_mm2"][:-1].sum() < 0.98 * model["total_variance_mm2"] <= model["variances_mm2"].sum()
    assert len(list(demo.folder.glob("models/appearance_*.npz"))) == 2 * 3


def test_06_round_trip(demo):
    assert table(demo, "round_trip")["dsc"].mean() > 0.92


def test_07_gives_each_fold_its_own_models(demo):
    for name in ("patch_network.keras", "method1.keras", "method2.keras"):
        first, second = (keras.saving.load_model(demo.folder / "models" / f"fold{i}" / name) for i in range(2))
        assert not np.allclose(first.get_weights()[0], second.get_weights()[0])
    assert first.input_shape == (None, 48, 48, 3)


def test_08_scores_every_case_of_every_method_on_its_own_grid(demo, metrics, phantoms):
    assert list(metrics)[:9] == [
        "study",
        "method",
        "split",
        "case",
        "dsc",
        "hd95_mm",
        "hd_mm",
        "assd_mm",
        "arvd_percent",
    ]
    assert not metrics.isna().any(axis=None)
    own = metrics[~metrics["method"].str.endswith("_rotated")]
    cases = own[own["study"] != "beyond"].groupby("method")["case"].apply(list)
    first_fold = Plan.make(None, None, str(demo.folder), []).folds["fold0"].test
    assert {*MAIN_METHODS, "resnet_method2", "gaussian_method2"} < set(cases.index)
    assert all(found == (first_fold if "resnet" in method else list(phantoms)) for method, found in cases.items())
    for row in own.iloc[::7].itertuples():
        label = phantoms[row.case][1]
        mask = sitk.ReadImage(demo.folder / "masks" / row.method / f"{row.case}.nii.gz")
        assert mask.GetOrigin() == pytest.approx(label.grid.origin_mm, abs=1e-3)
        voxels = sitk.GetArrayFromImage(mask)
        assert row.dsc == pytest.approx(2 * voxels[label.voxels].sum() / (voxels.sum() + label.voxels.sum()), abs=1e-5)


def test_08_tables_follow_from_the_rows(demo, metrics):
    def rows(method, split):
        return metrics[(metrics["method"] == method) & (metrics["split"] == split)]

    for name, split, published in (("thesis_4_1", "train", 0.881), ("thesis_4_2", "test", 0.845)):
        asm = table(demo, name).set_index("method").loc["cnn3d_asm"]
        assert asm["dsc_mean"] == pytest.approx(rows("cnn3d_asm", split)["dsc"].mean(), abs=1e-4)
        assert asm["hd95_mm_sd"] == pytest.approx(rows("cnn3d_asm", split)["hd95_mm"].std(), abs=1e-3)
        assert asm["published_dsc_mean"] == published
    method2 = table(demo, "paper_2").set_index("method").loc["method2"]
    assert method2["dsc_percent_mean"] == pytest.approx(100 * rows("method2", "cv")["dsc"].mean(), abs=1e-3)
    assert (method2["cases"], method2["published_dsc_percent_mean"]) == (20, 88.22)


def test_08_judges_every_claim_from_the_rows(demo, metrics, record):
    claims = table(demo, "claims")
    assert set(claims["claim"]) == set(range(1, 13))
    assert claims["statement"][claims["verdict"] == "not run"].tolist() == [
        "Method 2 gains on PROMISE12's cases 16, 23 and 37"
    ]
    dsc = metrics.pivot(index="case", columns="method", values="dsc")
    for statement, gains in {
        "Method 2 beats the best threshold": dsc["method2"] - dsc["threshold_best"],
        "The ASM improves the 3D CNN": (dsc["cnn3d_asm"] - dsc["cnn3d"])[record["split"]["test"]],
    }.items():
        row = claims[claims["statement"] == statement].iloc[0]
        assert (row["cases"], row["effect"]) == (len(gains), pytest.approx(gains.mean(), abs=1e-5))
        assert row["p"] == pytest.approx(stats.wilcoxon(gains).pvalue, rel=1e-3)


def test_ablations_change_one_thing_and_state_their_steps(demo, metrics):
    dsc = metrics.pivot(index="case", columns="method", values="dsc")
    assert dsc["method2_pst"].equals(dsc["method2"]) and dsc["cnn3d_asm_dgl30"].equals(dsc["cnn3d_asm"])
    for name in ("method2_p", "method2_ps", "mean_method2", "gaussian_method2"):
        assert 0 < (dsc[name] - dsc["method2"]).abs().mean() < 0.1
    setups = table(demo, "cnn3d_ablations").set_index("method")
    assert setups["voxel_mm"].nunique() == 1 and (setups["training_steps"] == 12 * setups["epochs_run"]).all()
    assert setups["train_dsc"]["cnn3d_longer"] > setups["train_dsc"]["cnn3d_setup4"]
    assert table(demo, "thesis_4_3").query("best_on_validation")["validation_dsc"].item() == max(
        setups["validation_dsc"].filter(like="setup")
    )
    for name in ("thesis_4_1", "thesis_4_2", "thesis_4_5", "thesis_4_6", "paper_2", "paper_3", "patch_merging"):
        assert (table(demo, name)["training_steps"] > 0).all()
    assert table(demo, "alpha_sweep")["volume_ratio"].is_monotonic_increasing


def test_09_cross_validates_the_segmenter(demo, metrics, phantoms):
    rows = metrics[metrics["method"] == "segmenter"]
    assert (rows["case"].tolist(), set(rows["study"]), set(rows["split"])) == (list(phantoms), {"beyond"}, {"cv"})
    accuracy = table(demo, "segmenter_accuracy").set_index("group")
    assert accuracy.loc["all cases", "dsc_mean"] == pytest.approx(rows["dsc"].mean(), abs=1e-4)
    assert accuracy.loc["all cases", "dsc_mean"] > 0.8
    assert table(demo, "round_trip_closed")["dsc"].mean() > 0.96


def test_09_compares_methods_on_the_cases_that_they_share(demo, metrics, record):
    dsc = metrics.pivot(index="case", columns="method", values="dsc").loc[record["split"]["test"]]
    row = table(demo, "leaderboard").set_index("method").loc["cnn2d"]
    assert row["shared_cases"] == len(dsc) == 5
    assert row["dsc_gain"] == pytest.approx((dsc["cnn2d"] - dsc["segmenter"]).mean(), abs=1e-4)
    assert row["dsc_low"] < row["dsc_gain"] < row["dsc_high"]


def test_every_method_learns_and_they_differ(metrics):
    main = metrics["method"].isin(MAIN_METHODS) | (metrics["study"] == "beyond")
    means = metrics[main & metrics["split"].isin(["test", "cv"])].groupby("method")["dsc"].mean()
    assert means.min() > 0.6
    assert means.max() - means.min() > 0.03


@pytest.fixture
def without_tensorflow(tmp_path, monkeypatch):
    (tmp_path / "tensorflow.py").write_text("raise SystemError('TensorFlow was imported')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))


def test_nothing_in_the_folder_is_pickled(demo):
    archives = list(demo.folder.rglob("*.npz"))
    assert len(archives) > 500 and not list(demo.folder.rglob("*.p[ik]*"))
    for path in archives:
        with np.load(path, allow_pickle=False) as arrays:
            assert not any(array.dtype.hasobject for array in arrays.values())


def test_a_cache_hit_does_not_import_tensorflow(demo, tmp_path, without_tensorflow):
    folder = shutil.copytree(demo.folder, tmp_path / "run")
    process = runall("--out", folder, "--only", "02", "03", "07", "09", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "Out of date" not in process.stdout


def test_a_changed_parameter_reruns_its_step_and_outdates_what_follows(demo, tmp_path, without_tensorflow):
    folder = shutil.copytree(demo.folder, tmp_path / "run")
    process = runall("--out", folder, "--only", "05", "--set", "asm.iterations=0", cwd=tmp_path)
    assert "left out of the report: 06_reconstruction, 08_results_tables, 09" in process.stdout
    start, refined = (np.load(folder / "landmarks" / f"cnn3d_{name}.npz") for name in ("landmarks", "asm"))
    assert np.array_equal(start["Phantom00"], refined["Phantom00"])
    with pytest.raises(InputError, match="Run 06_reconstruction first"):
        Run("08_results_tables", out=str(folder), overrides=["asm.iterations=0"])
    with pytest.raises(InputError, match=r"Run 05_active_shape_model first.*different asm settings"):
        Run("06_reconstruction", out=str(folder))
    record = json.loads((folder / "run.json").read_text())
    assert [name[:2] for name in record["out_of_date"]] == ["06", "08", "09"]
    assert record["notebooks"]["05_active_shape_model"]["inputs"]["asm"]["iterations"] == 0


@pytest.mark.parametrize("out", [None, "outputs/phantoms-demo"], ids=["source", "executed copy"])
def test_a_notebook_opened_in_jupyterlab_finds_the_runners_results(demo, monkeypatch, out):
    folder = (demo.folder if out else demo.folder.parents[1]) / "notebooks"
    folder.mkdir(exist_ok=True)
    monkeypatch.chdir(folder)
    assert Run("08_results_tables", out=out).folder.resolve() == demo.folder.resolve()
