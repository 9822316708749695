from prostseg_utils.data.cohort import read_cohort
from prostseg_utils.data.duplicates import thumbnail, twins
from prostseg_utils.data.lazy import each
from prostseg_utils.data.resample import to_working_grid


def test_a_resized_and_rescaled_copy_is_found(phantoms):
    images = {name: image for name, (image, _) in phantoms.items()}
    original, stranger = images["Phantom03"], images.pop("Phantom04")
    finer = to_working_grid(original, original.grid.working(tuple(original.grid.spacing_mm / (1, 2, 2))))
    second = {"copy": finer.with_voxels(finer.voxels // 8), "new": stranger}
    assert twins(each(thumbnail, images), each(thumbnail, second)) == {"copy": "Phantom03"}


def test_the_eleven_scans_that_two_challenges_share(real_data, tmp_path):
    images = [path for cohort in ("promise12-256", "prostate-3t") for path in (real_data / cohort).glob("images/*")]
    rows = [f"{path},{path.parents[1] / 'labels' / path.name}" for path in images]
    (tmp_path / "both.csv").write_text("\n".join(["image,label", *rows]))
    pairs = zip([1, 2, 5, 7, 9, 11, 14, 15, 16, 17, 18], [13, 14, 15, 17, 18, 19, 20, 21, 22, 23, 24], strict=True)
    assert read_cohort(tmp_path / "both.csv").groups == [[f"Case{b}", f"Prostate3T-01-{a:04d}"] for a, b in pairs]
