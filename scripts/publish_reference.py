"""Make a finished run the project's reference: its figures, tables and notebooks, a page of them all, and a lock file.

Run it in the environment that made the run. Scans, masks and the report, which holds whole scans, stay out of git.
"""

import argparse
import json
import shutil
import tempfile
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


def joined_metrics(run: Path, reference: Path) -> pd.DataFrame:
    """The run's rows, and the published rows of the methods that it left out."""
    new, old = (pd.read_csv(folder / "metrics.csv", dtype=str) for folder in (run, reference))
    both = pd.concat([new, old]).drop_duplicates()
    if changed := sorted(set(both["method"][both.duplicated(["study", "method", "split", "case"])])):
        raise ValueError(f"nothing can be kept, as these no longer score what is published: {', '.join(changed)}")
    return both


def gather(run: Path, reference: Path, kept: list[str], into: Path) -> None:
    """Copy what is to be published: the `kept` notebooks' part from the reference, and the rest from the run."""
    record, published = read_record(run), read_record(reference)
    shutil.copyfile(run / "metrics.csv", into / "metrics.csv")
    if kept:
        if differing := [key for key in ("parameters", "data_checksums", "versions") if record[key] != published[key]]:
            raise ValueError(f"nothing can be kept, as the run has other {', '.join(differing)}")
        joined_metrics(run, reference).to_csv(into / "metrics.csv", index=False, lineterminator="\n")
    entries = record["notebooks"] | {name: published["notebooks"][name] for name in kept}
    record["notebooks"] = dict(sorted(entries.items()))
    for name, entry in record["notebooks"].items():
        source = reference if name in kept else run
        for path in [source / "notebooks" / f"{name}.ipynb", *(exhibit.path for exhibit in exhibits(source, entry))]:
            (into / path.parent.name).mkdir(exist_ok=True)
            shutil.copyfile(path, into / path.relative_to(source))
    (into / "run.json").write_text(json.dumps(record, indent=1), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="the run's folder")
    published = {name[:2]: name for name in read_record(REFERENCE)["notebooks"]}
    parser.add_argument("--keep", nargs="+", default=[], choices=published, help="notebooks to leave as published")
    arguments = parser.parse_args()
    record = read_record(arguments.run)
    if not record or record["synthetic"] or record["out_of_date"] or record["versions"] != library_versions():
        parser.error("give a run on real data that is up to date, and was made in this environment")
    introduction = (REFERENCE / "README.md").read_text(encoding="utf-8").partition(MARKER)[0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "reference")
        folder.mkdir()
        try:
            gather(arguments.run, REFERENCE, [published[number] for number in arguments.keep], folder)
        except ValueError as error:
            parser.error(str(error))
        text = f"{introduction}{MARKER}\n\n{page(folder, read_record(folder)['notebooks'])}\n"
        (folder / "README.md").write_text(text, encoding="utf-8")
        for part in ("figures", "tables", "notebooks"):
            shutil.rmtree(REFERENCE / part)
        shutil.copytree(folder, REFERENCE, dirs_exist_ok=True)
    heading = f"# The reference run's versions: Python {record['versions']['python']}, {record['hardware']['system']}."
    (ROOT / "requirements.lock").write_text("\n".join([heading, *pinned(), ""]), encoding="utf-8")


if __name__ == "__main__":
    main()
