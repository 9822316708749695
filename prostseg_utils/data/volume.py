"""Voxels and the geometry that travels with them."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np


@dataclass(frozen=True, eq=False)
class Grid:
    """Where voxels lie in the patient.

    `shape` and `spacing_mm` are in array order: (slice, row, column). `origin_mm` is the centre
    of the first voxel, and column i of `axes` the direction of array axis i, both in LPS
    coordinates (x to the left, y to the back, z to the head).
    """

    shape: tuple[int, ...]
    spacing_mm: np.ndarray
    origin_mm: np.ndarray
    axes: np.ndarray

    @classmethod
    def axial(cls, shape: tuple[int, ...], spacing_mm: tuple[float, ...]) -> "Grid":
        """An untilted axial grid whose first voxel lies at the origin."""
        return cls(shape, np.array(spacing_mm, float), np.zeros(3), np.eye(3)[:, ::-1])

    def to_patient_mm(self, indices: np.ndarray) -> np.ndarray:
        return self.origin_mm + (indices * self.spacing_mm) @ self.axes.T

    def to_indices(self, patient_mm: np.ndarray) -> np.ndarray:
        return (patient_mm - self.origin_mm) @ np.linalg.inv(self.axes).T / self.spacing_mm

    @property
    def centre_mm(self) -> np.ndarray:
        return self.to_patient_mm((np.array(self.shape) - 1) / 2)

    @property
    def corners(self) -> np.ndarray:
        """The indices of the eight corner voxels."""
        return np.argwhere(np.ones((2, 2, 2))) * (np.array(self.shape) - 1)

    @property
    def axial_order(self) -> list[int]:
        """The array axes that run nearest to head–foot, front–back and left–right."""
        alignment = np.abs(self.axes[::-1])
        return list(max(permutations(range(3)), key=lambda order: alignment[range(3), order].sum()))

    @property
    def frame(self) -> np.ndarray:
        """The scan's own axes as columns, ordered and signed to point left, back and headwards."""
        axes = self.axes[:, self.axial_order[::-1]]
        return axes * np.sign(np.diag(axes))

    def frame_to_indices(self, points_mm: np.ndarray) -> np.ndarray:
        """Array indices of (x, y, z) points given in mm from the centre, along `frame`."""
        return self.to_indices(self.centre_mm + points_mm @ self.frame.T)

    def indices_to_frame(self, indices: np.ndarray) -> np.ndarray:
        return (self.to_patient_mm(indices) - self.centre_mm) @ np.linalg.inv(self.frame).T

    def working(
        self,
        spacing_mm: tuple[float, ...],
        shape: tuple[int, ...] | None = None,
        centre_mm: np.ndarray | None = None,
    ) -> "Grid":
        """An axial grid along this scan's `frame`, so that its slices stay parallel to the scan's.

        Without `shape` it covers the scan. `centre_mm` is an (x, y, z) point of the frame.
        """
        spacing = np.array(spacing_mm, float)
        own_spacing, own_shape = self.spacing_mm[self.axial_order], np.array(self.shape)[self.axial_order]
        if shape is None:
            shape = tuple(int(n) for n in np.ceil(own_spacing * own_shape / spacing - 1e-3))
        if centre_mm is None:
            # Where the spacings match, land on the scan's voxels: half-way between them blurs every slice.
            between = np.isclose(spacing, own_spacing, rtol=1e-3) & ((own_shape - shape) % 2 == 1)
            centre_mm = (between * spacing / 2)[::-1]
        axes = self.frame[:, ::-1]
        centre = self.centre_mm + self.frame @ centre_mm
        return Grid(shape, spacing, centre - axes @ ((np.array(shape) - 1) / 2 * spacing), axes)

    def on_own_slices(self, pixel_mm: float, size_px: int) -> "Grid":
        """A working grid that keeps this scan's axial slices, and resamples within them."""
        axis = self.axial_order[0]
        return self.working((self.spacing_mm[axis], pixel_mm, pixel_mm), (self.shape[axis], size_px, size_px))

    def __str__(self) -> str:
        size = " × ".join(str(n) for n in self.shape[::-1])
        spacing = " × ".join(f"{mm:.3g}" for mm in self.spacing_mm[::-1])
        return f"{size} voxels of {spacing} mm"


@dataclass(frozen=True, eq=False)
class Volume:
    """An image, a probability map or a boolean mask, on its grid."""

    voxels: np.ndarray
    grid: Grid

    def with_voxels(self, voxels: np.ndarray) -> "Volume":
        return Volume(voxels, self.grid)

    def above(self, threshold: float) -> "Volume":
        return self.with_voxels(self.voxels > threshold)

    @property
    def volume_ml(self) -> float:
        """The volume of the non-zero voxels."""
        return float(np.count_nonzero(self.voxels) * self.grid.spacing_mm.prod() / 1000)

    def as_axial(self) -> "Volume":
        """The same voxels, transposed and flipped so that the array reads (z, y, x) in LPS."""
        order = self.grid.axial_order
        signs = np.sign(np.diag(self.grid.axes[::-1][:, order]))
        voxels = np.flip(self.voxels.transpose(order), tuple(np.flatnonzero(signs < 0)))
        return Volume(voxels, self.grid.working(tuple(self.grid.spacing_mm[order]), voxels.shape))


def anti_alias_sigma(old_mm: np.ndarray, new_mm: np.ndarray) -> np.ndarray:
    """The blur, in old voxels, that goes before sampling onto larger ones."""
    return np.maximum(new_mm / old_mm - 1, 0) / 2


def bounding_box(mask: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds a 3D mask, which must not be empty."""
    footprint = np.asarray(mask.any(axis=0))
    spans = (np.flatnonzero(filled) for filled in (mask.any(axis=(1, 2)), footprint.any(axis=1), footprint.any(axis=0)))
    return tuple(slice(span[0], span[-1] + 1) for span in spans)
