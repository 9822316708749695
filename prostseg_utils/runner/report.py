"""A run's results as one self-contained page, and as a few lines of text."""

import base64
from html import escape
from pathlib import Path

import pandas as pd

from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.progress import duration
from prostseg_utils.runner.writing import write_text

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; } .table { max-height: 30rem; overflow: auto; } .synthetic { color: crimson; }
table { border-collapse: collapse; font-size: 14px; }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: right; }
"""


def headline(plan: Plan) -> str:
    """Mean Dice of each study's methods, beside the published."""
    lines = [f"{'Mean Dice':<32}{'synthetic' if plan.synthetic else 'ours':>10}{'published':>11}"]
    for table, cases in (("thesis_4_2", "thesis, test"), ("paper_2", "paper, folds")):
        for row in pd.read_csv(plan.folder / "tables" / f"{table}.csv").to_dict("records"):
            ours = row["dsc_mean"] if "dsc_mean" in row else row["dsc_percent_mean"] / 100
            published = row["published_dsc_mean"] if "dsc_mean" in row else row["published_dsc_percent_mean"] / 100
            lines.append(f"{cases + ': ' + row['method']:<32}{ours:>10.3f}{published:>11.3f}")
    return "\n".join(lines)


def write_report(plan: Plan) -> Path:
    """The results first, then every other up-to-date notebook's tables and figures."""
    records = plan.read_record()["notebooks"]
    title = escape(f"prostseg: {plan.cohort}, profile {Path(plan.profile).stem}")
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>',
        f"<style>{STYLE}</style><h1>{title}</h1>",
    ]
    if plan.synthetic:
        parts.append('<p class="synthetic">Every result here is from synthetic phantoms, not MRI.</p>')
    parts.append(
        "<p>Columns that start with <code>published</code> are the sources' own figures, on their own data. "
        "The thesis gives no unit for HD95, so its values are not comparable with our mm. "
        "The executed notebooks, in <code>notebooks/</code>, explain each figure.</p>"
    )
    for name in sorted(plan.current_notebooks(), key=lambda name: (name != "08_results_tables", name)):
        parts.append(f"<h2>{name}</h2><p>Ran in {duration(records[name]['seconds'])}.</p>")
        for path in (plan.folder / file for file in records[name]["files"] if file.startswith(("tables/", "figures/"))):
            parts.append(f"<h3>{escape(path.stem)}</h3>")
            if path.suffix == ".csv":
                table = pd.read_csv(path, dtype=str, keep_default_na=False)
                parts.append(f'<div class="table">{table.to_html(index=False, border=0)}</div>')
            else:
                image = base64.b64encode(path.read_bytes()).decode()
                parts.append(f'<img alt="{escape(path.stem)}" src="data:image/png;base64,{image}">')
    report = plan.folder / "report.html"
    write_text("\n".join(parts), report)
    return report
