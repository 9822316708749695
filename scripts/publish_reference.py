"""Make a finished run the project's reference: its figures, tables and notebooks, a page of them all, and a lock file.

Run it in the environment that made the run. Scans, masks and the report, which holds whole scans, stay out of git.
"""

import argparse
import shutil
from importlib.metadata import distribution
from pathlib import Path

import pandas as pd
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from prostseg_utils.runner.exhibits import claims_in_brief, exhibits
from prostseg_utils.runner.hardware import library_versions
from prostseg_utils.runner.record import read_record

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT / "outputs" / "reference"
MARKER = "<!-- scripts/publish_reference.py writes everything below this line. -->"
MOST_OPEN_ROWS = 25


def markdown(table: pd.DataFrame) -> str:
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def page(run: Path, entries: dict[str, dict]) -> str:
    parts = ["## The claims", markdown(claims_in_brief(run))]
    for name, entry in entries.items():
        parts.append(f"## [{name}](notebooks/{name}.ipynb)")
        for exhibit in exhibits(run, entry):
            file = exhibit.path.relative_to(run).as_posix()
            parts.append(f"**{exhibit.caption}** ([{exhibit.path.name}]({file}))")
            if exhibit.table is None:
                parts.append(f"![{exhibit.caption}]({file})")
            elif len(exhibit.table) <= MOST_OPEN_ROWS:
                parts.append(markdown(exhibit.table))
            else:
                rows = f"<summary>{len(exhibit.table)} rows</summary>\n\n{markdown(exhibit.table)}"
                parts.append(f"<details>{rows}\n\n</details>")
    return "\n\n".join(parts)


def pinned() -> list[str]:
    """Every installed package that prostseg needs, directly or not."""
    versions, seen, waiting = {}, set(), [Requirement("prostseg")]
    while waiting:
        needed = waiting.pop()
        name, installed = canonicalize_name(needed.name), distribution(needed.name)
        versions[name] = installed.version
        for extra in {"", *needed.extras} - {extra for other, extra in seen if other == name}:
            seen.add((name, extra))
            requirements = map(Requirement, installed.requires or [])
            waiting += [r for r in requirements if not r.marker or r.marker.evaluate({"extra": extra})]
    return [f"{name}=={version}" for name, version in sorted(versions.items()) if name != "prostseg"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run's folder")
    run = parser.parse_args().run
    record = read_record(run)
    if not record or record["synthetic"] or record["out_of_date"] or record["versions"] != library_versions():
        parser.error("give a run on real data that is up to date, and was made in this environment")
    entries = record["notebooks"]
    introduction = (REFERENCE / "README.md").read_text(encoding="utf-8").partition(MARKER)[0]
    text = f"{introduction}{MARKER}\n\n{page(run, entries)}\n"
    for folder in ("figures", "tables", "notebooks"):
        shutil.rmtree(REFERENCE / folder, ignore_errors=True)
        (REFERENCE / folder).mkdir()
    files = [exhibit.path for entry in entries.values() for exhibit in exhibits(run, entry)]
    for path in [
        *files,
        *(run / "notebooks" / f"{name}.ipynb" for name in entries),
        run / "metrics.csv",
        run / "run.json",
    ]:
        shutil.copyfile(path, REFERENCE / path.relative_to(run))
    (REFERENCE / "README.md").write_text(text, encoding="utf-8")
    heading = f"# The reference run's versions: Python {record['versions']['python']}, {record['hardware']['system']}."
    (ROOT / "requirements.lock").write_text("\n".join([heading, *pinned(), ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
