from io import BytesIO
from types import SimpleNamespace

import numpy as np
from PIL import Image
from support import ellipsoid, tilted_grid

from prostseg_utils.figures import sliders
from prostseg_utils.figures.canvas import canvas
from prostseg_utils.figures.strips import SIZE_PX, case_strips


def titled(word, number):
    return canvas(f"{word} {number}", 1, 1, (1, 1))[0]


def test_sliders_redraw_for_a_person_and_are_a_picture_otherwise(monkeypatch):
    choices = {"word": ["a", "b"], "number": range(5)}
    stills = [sliders.with_sliders(titled, choices, start).data for start in ({"word": "a"}, {"number": 4})]
    front_end = SimpleNamespace(parent_header={"content": {"allow_stdin": True}})
    monkeypatch.setattr(sliders, "get_ipython", lambda: front_end)
    word, number, picture = sliders.with_sliders(titled, choices, {"word": "a"}).children
    assert (number.value, picture.value) == (2, stills[0])
    word.value, number.value = "b", 4
    assert picture.value == stills[1] != stills[0]


def test_strips_are_in_radiological_orientation_and_to_scale():
    grid = tilted_grid()
    label, to_the_left_and_back = ellipsoid(grid, (10, 10, 10)), ellipsoid(grid, (5, 5, 8), (15, 10, 0))
    image = label.with_voxels(100.0 * label.voxels)
    strips = case_strips(
        image, {"label": label, "other": to_the_left_and_back}, {"label": "#0000FF", "other": "#FF0000"}
    )

    def middle(content, mode):
        stack = np.asarray(Image.open(BytesIO(content)).convert(mode))
        return stack.reshape(strips["slices"], SIZE_PX, SIZE_PX, -1)[strips["slices"] // 2]

    outline = middle(strips["outlines"]["other"], "RGBA")
    drawn = np.argwhere(outline[..., 3])
    np.testing.assert_allclose(drawn.mean(axis=0), SIZE_PX / 2 + np.array([20, 30]), atol=1.5)
    np.testing.assert_allclose(np.ptp(drawn, axis=0), 20, atol=3)
    assert outline[tuple(drawn[0])].tolist() == [255, 0, 0, 255]
    assert middle(strips["scan"], "L")[SIZE_PX // 2, SIZE_PX // 2] > 200
