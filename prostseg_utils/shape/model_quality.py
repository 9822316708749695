"""The three usual measures of a shape model, by its number of modes."""

from dataclasses import replace

import numpy as np

from prostseg_utils.shape.shape_model import ShapeModel, fit_shape_model

MOST_LEFT_OUT = 30  # each takes a fit, so a large cohort is sampled; it is also the most modes measured


def model_quality(shapes_mm: np.ndarray, alignment: str, seed: int, draws: int = 200) -> list[dict[str, float]]:
    """One row per number of modes, for (shapes, landmarks, 3). Errors are mean distances between landmarks.

    Compactness is the share of the variance explained. Generalisation is the error in describing a
    shape that was left out of the fit. Specificity is the error from a random model shape to the
    nearest real one, at that one's size if the model leaves size out.
    """
    whole = fit_shape_model(shapes_mm, 1, alignment)
    left_out = np.linspace(0, len(shapes_mm) - 1, min(len(shapes_mm), MOST_LEFT_OUT)).round().astype(int)
    without = [
        _first_modes(fit_shape_model(np.delete(shapes_mm, i, axis=0), 1, alignment), MOST_LEFT_OUT) for i in left_out
    ]
    poses = [whole.project(shape_mm)[0] for shape_mm in shapes_mm]
    normal = np.random.default_rng(seed).normal(size=(draws, len(whole.modes)))
    aligned_mm = np.stack([pose.align(shape_mm) for pose, shape_mm in zip(poses, shapes_mm, strict=True)])
    scales = np.array([pose.scale for pose in poses])
    rows = []
    for count in range(1, min(len(model.modes) for model in without) + 1):
        model = _first_modes(whole, count)
        drawn_mm = (model.shape(weights) for weights in normal[:, :count] * np.sqrt(model.variances_mm2))
        described_mm = [
            _first_modes(m, count).constrain(shapes_mm[i], np.inf) for m, i in zip(without, left_out, strict=True)
        ]
        nearest_mm = []
        for shape_mm in drawn_mm:
            errors_mm = _error_mm(aligned_mm, shape_mm)
            nearest_mm.append((errors_mm * scales)[errors_mm.argmin()])
        rows.append(
            {
                "modes": count,
                "compactness": float(model.variances_mm2.sum() / whole.total_variance_mm2),
                "generalisation_mm": float(_error_mm(np.stack(described_mm), shapes_mm[left_out]).mean()),
                "specificity_mm": float(np.mean(nearest_mm)),
            }
        )
    return rows


def _first_modes(model: ShapeModel, count: int) -> ShapeModel:
    return replace(model, modes=model.modes[:count].copy(), variances_mm2=model.variances_mm2[:count])


def _error_mm(a_mm: np.ndarray, b_mm: np.ndarray) -> np.ndarray:
    offsets_mm = a_mm - b_mm
    return np.sqrt(np.einsum("...i,...i", offsets_mm, offsets_mm)).mean(axis=-1)
