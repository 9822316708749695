"""A folder of labelled scans, one per patient."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from prostseg_utils.data.io import SUFFIXES, read_mask, read_volume, volume_files, volume_name
from prostseg_utils.data.volume import Volume
from prostseg_utils.errors import InputError

PROMISE12_LABEL_SUFFIX = "_segmentation"
# From third parties' lists: the challenge does not publish the sites.
PROMISE12_SITES = {
    f"Case{number:02d}": site
    for site, numbers in {
        "BIDMC": [0, *range(2, 13)],
        "Radboud": range(13, 26),
        "UCL": [1, *range(26, 38)],
        "Haukeland": range(38, 50),
    }.items()
    for number in numbers
}


@dataclass(frozen=True)
class Case:
    name: str
    image_path: Path
    label_path: Path
    site: str

    def read(self) -> tuple[Volume, Volume]:
        """The image and its whole-gland mask, on one grid."""
        image = read_volume(self.image_path)
        label = read_mask(self.label_path, on=image.grid)
        if image.voxels.min() == image.voxels.max():
            raise InputError(f"{self.image_path} is blank. Replace it or take the case out.")
        if label.voxels.mean() > 0.5:
            raise InputError(f"{self.label_path} covers most of the scan. Are image and label swapped?")
        if not label.voxels.any():
            raise InputError(f"{self.label_path} is empty. Label the gland or take the case out.")
        return image, label


def find_cases(folder: Path) -> list[Case]:
    """List a cohort kept as `images/` + `labels/`, or as PROMISE12 publishes it."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a cohort's folder, 'promise12' or 'phantoms'.")
    if (folder / "images").is_dir():
        images = volume_files(folder / "images")
        labels = _label_files(folder / "labels") if (folder / "labels").is_dir() else {}
    else:
        images = {
            name: path for name, path in volume_files(folder).items() if not name.endswith(PROMISE12_LABEL_SUFFIX)
        }
        labels = {name: path for name, path in _label_files(folder).items() if path != images.get(name)}
    if not images:
        raise InputError(
            f"{folder} holds no scans. Expected images/ and labels/ with files of the same names, or "
            f"CaseNN.mhd beside CaseNN_segmentation.mhd. Formats: {', '.join(SUFFIXES)}."
        )
    pairs = _pair(images, labels, "image", "label")
    sites = PROMISE12_SITES if images.keys() == PROMISE12_SITES.keys() else {}
    return [Case(name, *paths, sites.get(name, "unknown")) for name, paths in pairs.items()]


def read_cases(cases: list[Case]) -> dict[str, tuple[Volume, Volume]]:
    """Read every case, and name every problem in one error. A scan that is there twice would leak."""

    def read(case: Case) -> tuple[Volume, Volume] | str:
        try:
            return case.read()
        except InputError as error:
            return str(error)

    scans, problems = {}, []
    first_with: dict[bytes, str] = {}
    with ThreadPoolExecutor(4) as pool:
        for case, result in zip(cases, pool.map(read, cases), strict=True):
            if isinstance(result, str):
                problems.append(result)
                continue
            scans[case.name] = result
            voxels = np.ascontiguousarray(result[0].as_axial().voxels, np.float32)
            twin = first_with.setdefault(hashlib.sha256(voxels.data).digest(), case.name)
            if twin != case.name:
                problems.append(f"{twin} and {case.name} are the same scan. Keep one.")
    if problems:
        raise InputError("The cohort cannot be used:\n  " + "\n  ".join(problems))
    return scans


def describe_cases(labels: dict[str, Volume], sites: dict[str, str]) -> list[dict[str, Any]]:
    return [
        {"case": name, "site": sites[name], "grid": str(label.grid), "gland_ml": round(label.volume_ml, 1)}
        for name, label in labels.items()
    ]


def pair_masks(predicted: Path, reference: Path) -> dict[str, tuple[Path, Path]]:
    """Two files, or two folders' files of the same names. None may go unscored."""
    for path in (predicted, reference):
        if not path.exists():
            raise InputError(f"{path} does not exist.")
    if predicted.is_dir() != reference.is_dir():
        raise InputError(f"Give two files or two folders, not one of each: {predicted}, {reference}.")
    if not predicted.is_dir():
        return {volume_name(predicted): (predicted, reference)}
    return _pair(_label_files(predicted), _label_files(reference), "prediction", "reference")


def _label_files(folder: Path) -> dict[str, Path]:
    """In PROMISE12's layout a label's name has a suffix, and the image lies beside it."""
    files = volume_files(folder)
    suffixed = {
        name.removesuffix(PROMISE12_LABEL_SUFFIX): path
        for name, path in files.items()
        if name.endswith(PROMISE12_LABEL_SUFFIX)
    }
    return {name: path for name, path in files.items() if not name.endswith(PROMISE12_LABEL_SUFFIX)} | suffixed


def _pair(
    first: dict[str, Path], second: dict[str, Path], first_kind: str, second_kind: str
) -> dict[str, tuple[Path, Path]]:
    unpaired = [f"{path} has no {second_kind}" for name, path in first.items() if name not in second]
    unpaired += [f"{path} has no {first_kind}" for name, path in second.items() if name not in first]
    if unpaired:
        raise InputError(f"Each {first_kind} needs a {second_kind} of the same name:\n  " + "\n  ".join(unpaired))
    if not first:
        raise InputError(f"Found no {first_kind}. Formats: {', '.join(SUFFIXES)}.")
    return {name: (path, second[name]) for name, path in first.items()}
