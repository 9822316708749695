"""A run's results as one self-contained page, and as a few lines of text."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from prostseg_utils.data.lazy import picked
from prostseg_utils.figures.canvas import COLOURS
from prostseg_utils.figures.strips import MARGIN_MM, PIXEL_MM, SIZE_PX, case_strips
from prostseg_utils.runner.exhibits import claims_in_brief, exhibits, mean_dice
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import duration
from prostseg_utils.runner.results import stored_arrays, stored_masks, stored_scores
from prostseg_utils.runner.writing import write_text

OVERLAID = ("label", "cnn3d", "cnn3d_asm", "cnn2d", "threshold_best", "method2", "segmenter")
MOST_CASES, MOST_MODES = 60, 8  # a case adds about 0.25 MB to the page


def headline(plan: Plan) -> str:
    """Mean Dice of each study's methods, beside the published."""
    lines = [f"{'Mean Dice':<32}{'synthetic' if plan.synthetic else 'ours':>10}{'published':>11}"]
    for row in mean_dice(plan.folder).itertuples():
        lines.append(f"{row.study + ': ' + row.method:<32}{row.ours:>10.3f}{row.published:>11.3f}")
    return "\n".join(lines)


def write_report(plan: Plan) -> Path:
    """The results first, then every up-to-date notebook's tables and figures."""
    records, current = plan.read_record()["notebooks"], plan.current_notebooks()
    files = plan.files_of(current)
    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("report.html.j2").render(
        title=f"prostseg: {plan.cohort}, profile {Path(plan.profile).stem}",
        synthetic=plan.synthetic,
        mean_dice=mean_dice(plan.folder).round(3) if "tables/paper_2.csv" in files else None,
        claims=claims_in_brief(plan.folder) if "tables/claims.csv" in files else None,
        viewer=_viewer(plan, files) if "tables/paper_2.csv" in files else None,
        shapes=_shapes(plan.folder) if "models/shape_model.npz" in files else None,
        notebooks=[
            (name, duration(records[name]["seconds"]), exhibits(plan.folder, records[name])) for name in current
        ],
        data_url=_data_url,
    )
    write_text(page, plan.folder / "report.html")
    return plan.folder / "report.html"


def _viewer(plan: Plan, files: list[str]) -> dict[str, Any]:
    """The thesis's test cases come first."""
    (images, labels), split = plan.kept(plan.cases), plan.split
    masks = {"label": labels} | stored_masks(plan.folder, files, plan.grids)
    colours = {method: colour for method, colour in zip(OVERLAID, COLOURS, strict=True) if method in masks}
    names = [*split.test, *split.validation, *split.train][:MOST_CASES]
    overlaid = {method: masks[method] for method in colours}
    strips = plan.cache.map(case_strips, images.only(names), {n: picked(overlaid, n) for n in names}, colours=colours)
    dsc = stored_scores(plan.folder / "metrics.csv", images).set_index(["case", "method"])["dsc"]
    cases = [
        {
            "name": name,
            "role": split.role(name),
            "slices": strip["slices"],
            "scan": _data_url(strip["scan"], "jpeg"),
            "outlines": {method: _data_url(png, "png") for method, png in strip["outlines"].items()},
            "dice": {method: f"{dsc[name, method]:.3f}" for method in colours if method != "label"},
        }
        for name, strip in strips.items()
    ]
    scale = {"width_mm": SIZE_PX * PIXEL_MM, "margin_mm": MARGIN_MM}
    return {"cases": cases, "colours": list(colours.items()), "cohort_size": len(images)} | scale


def _shapes(folder: Path) -> dict[str, Any]:
    model = stored_arrays(folder / "models" / "shape_model.npz")
    variances_mm2 = model["variances_mm2"][:MOST_MODES]
    return {
        "mean_mm": model["mean_mm"].ravel().round(2).tolist(),
        "steps_mm": (np.sqrt(variances_mm2)[:, None] * model["modes"][:MOST_MODES]).round(2).tolist(),
        "shares": [f"{share:.0%}" for share in variances_mm2 / model["total_variance_mm2"]],
        "colour": COLOURS[6],
    }


def _data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
