"""Reading a profile, and laying `--set` overrides on it."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from prostseg_utils.data.text import read_text
from prostseg_utils.errors import InputError
from prostseg_utils.runner.notebooks import sources
from prostseg_utils.runner.schema import Parameters

PROFILES = ("demo", "cpu", "paper")


def load_parameters(profile: str, overrides: Sequence[str] = ()) -> Parameters:
    """`profile` is a shipped one or a YAML file; each override reads like "asm.iterations=10"."""
    values = _read_profile(profile)
    for override in overrides:
        name, equals, text = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: write it as NAME=VALUE, like asm.iterations=10.")
        change = _parse(text, f"--set {override}")
        for key in reversed(name.strip().split(".")):
            change = {key: change}
        values = _merge(values, change)
    try:
        return Parameters.model_validate(values)
    except ValidationError as error:
        problems = "\n".join(_describe(problem) for problem in error.errors())
        raise InputError(f"Wrong parameters in profile '{profile}' or --set:\n{problems}") from None


def _read_profile(profile: str) -> dict[str, Any]:
    path = sources() / "params" / f"{profile}.yml" if profile in PROFILES else Path(profile).expanduser()
    if not path.is_file():
        raise InputError(f"No profile '{profile}'. Give {', '.join(PROFILES)}, or the path of a YAML file.")
    values = _parse(read_text(path), str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold 'name: value' lines, as params/cpu.yml does.")
    base = values.pop("extends", "paper")
    if base not in PROFILES:
        raise InputError(f"{path}: 'extends' must be one of {', '.join(PROFILES)}, not {base!r}.")
    return values if profile == "paper" else _merge(_read_profile(base), values)


def _parse(text: str, source: str) -> Any:
    try:
        return YAML(typ="safe", pure=True).load(text.replace("\xa0", " "))  # as pasted from a web page
    except YAMLError as error:
        raise InputError(f"{source} is not valid YAML: {error}") from None


def _merge(base: Any, change: Any) -> Any:
    if isinstance(base, dict) and isinstance(change, dict):
        return base | {key: _merge(base.get(key), value) for key, value in change.items()}
    # A heading whose lines are all commented out changes nothing.
    return base if isinstance(base, dict) and change is None else change


def _describe(problem: Any) -> str:
    *sections, key = problem["loc"]
    name = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        section: Any = Parameters
        for part in sections:
            section = section.model_fields[part].annotation
        known = get_close_matches(str(key), section.model_fields, n=1) or section.model_fields
        return f"  {name}: no such parameter. Did you mean {' or '.join(known)}?"
    given = "" if isinstance(problem["input"], dict) else f" (got {problem['input']!r})"
    return f"  {name}: {problem['msg'].removeprefix('Value error, ')}{given}"
