"""A figure that follows sliders in JupyterLab, and is a still picture under papermill."""

from collections.abc import Callable, Mapping, Sequence
from io import BytesIO
from typing import Any

from IPython.core.getipython import get_ipython
from IPython.display import Image
from matplotlib.figure import Figure


def with_sliders(draw: Callable[..., Figure], choices: Mapping[str, Sequence[Any]], start: Mapping[str, Any]) -> Any:
    """`draw` takes a keyword for each of `choices`. A slider starts in the middle, unless `start` places it."""

    def picture(values: Mapping[str, Any]) -> bytes:
        draw(**values).savefig(file := BytesIO(), format="png", dpi=100)
        return file.getvalue()

    values = {name: start.get(name, options[len(options) // 2]) for name, options in choices.items()}
    if not _someone_is_there():
        return Image(picture(values))
    import ipywidgets

    shown = ipywidgets.Image(value=picture(values), layout={"align_self": "flex-start"})
    sliders = {
        name: ipywidgets.SelectionSlider(
            options=list(options), value=values[name], description=name, layout={"width": "32rem"}
        )
        for name, options in choices.items()
    }

    def redraw(_change: Any) -> None:
        shown.value = picture({name: slider.value for name, slider in sliders.items()})

    for slider in sliders.values():
        slider.observe(redraw, "value")
    return ipywidgets.VBox([*sliders.values(), shown])


def _someone_is_there() -> bool:
    """A front end lets a cell ask for input, and papermill does not."""
    request = getattr(get_ipython(), "parent_header", {})
    return bool(request.get("content", {}).get("allow_stdin"))
