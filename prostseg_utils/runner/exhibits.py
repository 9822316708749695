"""A run's figures and tables, with their captions, for pages that show them all."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image

from prostseg_utils.metrics.tables import source_number

# A figure carries its own title.
TABLE_CAPTIONS = {
    "cohort": "The cases, and their roles in the thesis's split",
    "thesis_3_1": "The layers of the 3D U-Net, at the thesis's input size",
    "cnn3d_ablations": "Every set-up of the 3D U-Net, with its mean Dice",
    "thesis_4_3": "The four training set-ups",
    "thesis_4_4": "Dice of the four set-ups on the test cases",
    "thesis_4_5": "Width and batch normalisation, on the training cases",
    "thesis_4_6": "Width and batch normalisation, on the test cases",
    "cnn3d_checks": "Whether the checkpoint or the running statistics hold a set-up back",
    "asm_starts": "Rays that missed the 3D U-Net's masks",
    "round_trip": "From label to landmarks and back",
    "thesis_4_7": "Dice of the three ASM searches on the test cases",
    "thesis_4_8": "Dice of the three ASM searches on the training cases",
    "alpha_sweep": "The round trip of the training labels at each α",
    "paper_1": "Dice (%) of six cases at each threshold",
    "paper_4": "Dice (%) of six cases under each method",
    "paper_3": "The refiners' input channels",
    "patch_merging": "Three ways of merging the patches",
    "thesis_4_1": "The three methods on the training cases",
    "thesis_4_2": "The three methods on the test cases",
    "paper_2": "Thresholds against learned binarisation",
    "all_measures": "Every measure of the main methods, on unseen cases",
    "rotations": "The thesis's methods, pooled over the rotations of its split",
    "coherence": "Flaws in the networks' raw masks, on unseen cases",
    "claims": "The claims, and their verdicts",
    "segmenter_second_cohort": "The segmenter on the second cohort, by each fold's model",
    "segmenter_accuracy": "The segmenter's accuracy, by fold and site",
    "segmenter_flags": "The segmenter's doubts about each case",
    "round_trip_closed": "From label to landmarks and back, on the closed surface",
    "shape_model_quality": "Two shape models, by their number of modes",
    "leaderboard_pairs": "Every pair of methods, on the cases that they share",
    "leaderboard": "Every method, against the segmenter",
}


@dataclass(frozen=True)
class Exhibit:
    """`table` is None for a figure. Its cells are text, as in the file."""

    path: Path
    caption: str
    table: pd.DataFrame | None = None


def exhibits(folder: Path, entry: dict[str, Any]) -> list[Exhibit]:
    """Those of one notebook's entry in `run.json`, in the order that it wrote them."""
    found = []
    for path in (folder / file for file in entry["files"] if file.startswith(("tables/", "figures/"))):
        if path.suffix == ".csv":
            caption = " · ".join(filter(None, [source_number(path.stem, "Table"), TABLE_CAPTIONS.get(path.stem)]))
            found.append(Exhibit(path, caption or path.stem, pd.read_csv(path, dtype=str, keep_default_na=False)))
        else:
            with Image.open(path) as picture:
                found.append(Exhibit(path, picture.info.get("Title", path.stem)))
    return found


def mean_dice(folder: Path) -> pd.DataFrame:
    """Of each study's main methods, beside the published."""
    thesis, paper = (pd.read_csv(folder / "tables" / f"{name}.csv") for name in ("thesis_4_2", "paper_2"))
    paper = paper[~paper["method"].str.startswith("resnet")]
    rows = [("thesis, test", r.method, r.cases, r.dsc_mean, r.published_dsc_mean) for r in thesis.itertuples()]
    rows += [
        ("paper, folds", r.method, r.cases, r.dsc_percent_mean / 100, r.published_dsc_percent_mean / 100)
        for r in paper.itertuples()
    ]
    return pd.DataFrame(rows, columns=["study", "method", "cases", "ours", "published"])


def claims_in_brief(folder: Path) -> pd.DataFrame:
    """`claims.csv` as text, narrow enough for a page."""
    claims = pd.read_csv(folder / "tables" / "claims.csv")

    def shown(column: str, style: str = "{:+.3f}") -> pd.Series:
        return claims[column].map(style.format, na_action="ignore").astype(object).fillna("")

    figures = {
        "published": shown("published_effect"),
        "ours": shown("effect"),
        "95% interval": (shown("ci_low") + " to " + shown("ci_high")).replace(" to ", ""),
        "corrected p": shown("p_holm", "{:.2g}"),
        "detectable": shown("detectable_effect", "{:.3f}"),
    }
    return claims[["claim", "statement", "measure", "verdict", "cases"]].assign(**figures)
