"""What a run will do: its cohort, profile, parameters and folder, checked before anything is written."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from prostseg_utils.data.cohort import Cohort, Pair, read_cohort, summarise_case
from prostseg_utils.data.download import fetch_promise12
from prostseg_utils.data.duplicates import twins
from prostseg_utils.data.lazy import Deferred, Lazy, each
from prostseg_utils.data.phantoms import make_phantom
from prostseg_utils.data.splits import Split, given_split, make_splits
from prostseg_utils.data.volume import Grid, Volume
from prostseg_utils.errors import InputError
from prostseg_utils.runner.cache import Cache
from prostseg_utils.runner.fingerprint import fingerprint
from prostseg_utils.runner.hardware import describe_hardware, gpu_name, library_versions
from prostseg_utils.runner.notebooks import NOTEBOOKS, upstream
from prostseg_utils.runner.parameters import load_parameters
from prostseg_utils.runner.record import FORMAT_VERSION, read_record
from prostseg_utils.runner.schema import Parameters
from prostseg_utils.runner.writing import locked, write_text

ROTATIONS_FOLDER = "rotations"


@dataclass
class Plan:
    data: str
    profile: str
    parameters: Parameters
    folder: Path

    @classmethod
    def make(cls, data: str | None, profile: str | None, out: str | None, overrides: Sequence[str]) -> "Plan":
        """Fill in the defaults."""
        if data is None:
            data = "data" if any(Path("data").glob("[!.]*")) else "phantoms"
        profile = profile or ("demo" if data == "phantoms" else "paper" if gpu_name() else "cpu")
        default_out = Path("outputs", f"{_cohort_name(data)}-{Path(profile).stem}")
        plan = cls(data, profile, load_parameters(profile, overrides), Path(out).expanduser() if out else default_out)
        if plan.folder.is_file() or (any(plan.folder.glob("[!.]*")) and not plan.read_record()):
            raise InputError(f"{plan.folder} holds other files and is not a run's folder. Choose another --out.")
        return plan

    @property
    def cohort(self) -> str:
        return _cohort_name(self.data)

    @property
    def synthetic(self) -> bool:
        return self.data == "phantoms"

    @cached_property
    def cases(self) -> Cohort:
        if self.synthetic:
            count, seed = self.parameters.phantoms.count, self.parameters.seed
            scans: Lazy[Pair] = Lazy({f"Phantom{n:02d}": Deferred(make_phantom, (seed, n)) for n in range(count)})
            summaries = each(summarise_case, scans, checksum=_checksum)
            # Drawing them takes seconds, in every notebook. A folder that is not yet ours is not written to.
            is_ours = self.read_record().get("synthetic")
            return Cohort(scans, dict(self.cache.keep(summaries, "phantoms") if is_ours else summaries))
        return self._read(fetch_promise12() if self.data == "promise12" else Path(self.data).expanduser())

    def _read(self, path: Path) -> Cohort:
        cohort = read_cohort(path, _checksum)
        for file in (file for case in cohort.cases.values() for file in (case.image_path, case.label_path)):
            if file.resolve().is_relative_to(self.folder.resolve()):
                raise InputError(f"{file} is an input, and lies in the run's folder. Choose another --out.")
        return cohort

    @property
    def home(self) -> Path:
        """The folder with the cache and the lock. A rotation shares those of the run that it lies in."""
        outer = self.folder.parent.parent
        return outer if self.folder.parent.name == ROTATIONS_FOLDER and read_record(outer) else self.folder

    @property
    def cache(self) -> Cache:
        return Cache(self.home / "cache", lock=partial(locked, self.home))

    def kept(self, cohort: Cohort) -> tuple[Lazy[Volume], Lazy[Volume]]:
        """A cohort's images and labels, copied into the cache. Workers read them there."""
        self.claim_folder()
        copies = {
            name: Deferred(_unchanged, (cohort.scans.entries[name], name, summary.checksum), identity=summary.checksum)
            for name, summary in cohort.summaries.items()
        }
        pairs: Lazy[Lazy[Volume]] = self.cache.keep(Lazy(copies), "scans")
        images, labels = ({name: pair.entries[part] for name, pair in pairs.items()} for part in ("image", "label"))
        return Lazy(images), Lazy(labels)

    @property
    def grids(self) -> dict[str, Grid]:
        return {name: summary.grid for name, summary in self.cases.summaries.items()}

    @property
    def sites(self) -> dict[str, str]:
        return dict.fromkeys(self.cases.scans, "synthetic") if self.synthetic else self.cases.sites

    @property
    def split(self) -> Split:
        """The thesis's training, validation and test cases."""
        return self.rotations[self.parameters.split.rotation]

    @property
    def rotations(self) -> list[Split]:
        p, cases = self.parameters.split, self.cases
        if not cases.roles:
            return self._splits(p.rotations, p.validation_fraction)
        if p.rotation:
            raise InputError(f"{self.data} gives the split, so it has no rotations. Leave split.rotation at 0.")
        return [given_split(cases.roles, self.sites, p.validation_fraction, self.parameters.seed, cases.groups)]

    @property
    def folds(self) -> dict[str, Split]:
        """The paper's folds. A fold's `validation` cases are the ones held out for its refiners."""
        p = self.parameters.patchwise
        return _numbered(self._splits(p.folds, p.held_out_fraction))

    @property
    def segmenter_folds(self) -> dict[str, Split]:
        """The segmenter stops on no validation score, so it trains on every case that a fold does not test."""
        splits = self._splits(self.parameters.segmenter.folds, 0)
        return _numbered([Split(sorted(split.train + split.validation), [], split.test) for split in splits])

    def _splits(self, parts: int, validation_fraction: float) -> list[Split]:
        return make_splits(self.sites, parts, validation_fraction, self.parameters.seed, self.cases.groups)

    @cached_property
    def second_cohort(self) -> Cohort:
        """The cases of `segmenter.second_cohort` whose scans are not in the run's own cohort."""
        folder = self.parameters.segmenter.second_cohort
        if not folder:
            return Cohort()
        second = self._read(Path(folder).expanduser())
        known = twins(self.cases.thumbnails, second.thumbnails)
        new = {name: summary for name, summary in second.summaries.items() if name not in known}
        if namesakes := sorted(new.keys() & self.cases.scans.keys()):
            raise InputError(
                f"Both cohorts have a case named {', '.join(namesakes)}, with different scans. Rename one."
            )
        return Cohort(second.scans.only(new), new)

    def inputs(self, notebook: str) -> dict[str, Any]:
        """The data's checksum, and the parameters that the notebook reads."""
        sections = {"seed", *NOTEBOOKS[notebook].sections}
        data: list[Any] = [self.cases.checksums]
        if any(dealing := [self.cases.given_sites, self.cases.groups, self.cases.roles]):
            data.append(dealing)
        if "segmenter" in sections and self.second_cohort.scans:
            data.append(self.second_cohort.checksums)
        return {"data": fingerprint(*data)} | self.parameters.model_dump(mode="json", include=sections)

    def current_notebooks(self) -> list[str]:
        """Those that finished with this data and these parameters, on what their inputs now hold."""
        return self._current(self.read_record().get("notebooks", {}))

    def _current(self, records: dict[str, Any]) -> list[str]:
        current: list[str] = []
        for name in NOTEBOOKS:
            record, sources = records.get(name, {}), upstream(name)
            if (
                record.get("inputs") == self.inputs(name)
                and self._same_ablations(record)
                and set(sources) <= set(current)
                and record["read"] == {source: records[source]["wrote"] for source in sources}
                and all((self.folder / file).exists() for file in record["files"])
            ):
                current.append(name)
        return current

    def _same_ablations(self, record: dict[str, Any]) -> bool:
        """A notebook that ran without its ablations read none of their parameters."""
        return bool(record.get("ablations", {}).items() <= self.parameters.ablations.model_dump(mode="json").items())

    def require_inputs(self, notebook: str, about_to_run: Sequence[str] = ()) -> None:
        ready = {*self.current_notebooks(), *about_to_run}
        if missing := [name for name in upstream(notebook) if name not in ready]:
            record = self.read_record().get("notebooks", {}).get(missing[0], {})
            earlier = record.get("inputs")
            changed = [
                name for name, value in self.inputs(missing[0]).items() if earlier and earlier.get(name) != value
            ]
            changed += [] if self._same_ablations(record) else ["ablations"]
            why = (
                f" {missing[0]} last ran with different {' and '.join(changed)} settings: give both the same."
                if changed
                else ""
            )
            raise InputError(
                f"Run {', '.join(missing)} first: {notebook} builds on results that {self.folder} "
                f"does not hold for this data and these parameters.{why}"
            )

    def claim_folder(self) -> None:
        """Start the folder's record, unless it has one. Another cohort's results are not overwritten."""
        record = self.read_record()
        if not record:
            self.write_record({})
        elif not (self.synthetic and record["synthetic"]) and set(self.cases.checksums.values()).isdisjoint(
            record["data_checksums"].values()
        ):
            raise InputError(f"{self.folder} holds the results of another cohort. Choose another --out.")

    def read_record(self) -> dict[str, Any]:
        return read_record(self.folder)

    def files_of(self, notebooks: Sequence[str]) -> list[str]:
        entries = self.read_record()["notebooks"]
        return [file for name in notebooks for file in entries[name]["files"]]

    def write_record(self, notebooks: dict[str, dict[str, Any]]) -> None:
        """Write `run.json`, updating the entries of the `notebooks` given."""
        entries = dict(sorted((self.read_record().get("notebooks", {}) | notebooks).items()))
        current = self._current(entries)
        record = {
            "format_version": FORMAT_VERSION,
            "cohort": self.cohort,
            "synthetic": self.synthetic,
            "profile": Path(self.profile).name,
            "seed": self.parameters.seed,
            "parameters": self.parameters.model_dump(mode="json"),
            "versions": library_versions(),
            "hardware": describe_hardware(),
            "data_checksums": self.cases.checksums,
            "split": vars(self.split),
            "out_of_date": [name for name in entries if name not in current],
            "notebooks": entries,
        }
        with locked(self.home):
            write_text(json.dumps(record, indent=1), self.folder / "run.json")


def _checksum(pair: Pair) -> str:
    """Of a case's voxels and geometry, whatever its file format."""
    return fingerprint([(v.voxels, v.grid.spacing_mm, v.grid.origin_mm, v.grid.axes) for v in pair])


def _unchanged(pair: Pair, name: str, checksum: str) -> Lazy[Volume]:
    if _checksum(pair) != checksum:
        raise InputError(f"The files of {name} changed while the cohort was being read. Run again.")
    return Lazy({"image": pair[0], "label": pair[1]})


def _numbered(splits: list[Split]) -> dict[str, Split]:
    return {f"fold{number}": split for number, split in enumerate(splits)}


def _cohort_name(data: str) -> str:
    path = Path(data).expanduser().resolve()
    return path.stem if path.is_file() else path.name
