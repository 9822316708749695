"""What segmenting a scan gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import SimpleITK as sitk

from prostseg_utils.data.io import to_itk
from prostseg_utils.data.volume import Volume, bounding_box
from prostseg_utils.segmenter.quality import Doubts

if TYPE_CHECKING:
    import trimesh


@dataclass(frozen=True)
class Segmentation:
    """`gland` and `gland_probability` lie on the scan's grid. `flags` are reasons to check the mask.

    `series` says which DICOM series or channel was read, where the input had any.
    """

    gland: Volume
    gland_probability: Volume
    flags: list[str]
    doubts: Doubts | None = None
    series: str = ""

    @property
    def mask(self) -> sitk.Image:
        """The gland as an image of 0 and 1."""
        return to_itk(self.gland)

    @property
    def probability(self) -> sitk.Image:
        return to_itk(self.gland_probability)

    @property
    def volume_ml(self) -> float:
        return self.gland.volume_ml

    @property
    def diameters_mm(self) -> tuple[float, ...]:
        """The gland's extent left–right, front–back and head–foot, along the scan's own axes."""
        axial = self.gland.as_axial()
        counts = [side.stop - side.start for side in bounding_box(axial.voxels)] if axial.voxels.any() else [0] * 3
        return tuple(np.multiply(counts, axial.grid.spacing_mm)[::-1].tolist())

    def surface(self) -> "trimesh.Trimesh":
        """The closed surface of a mask that is not empty, in the patient's LPS millimetres."""
        from prostseg_utils.shape.closed import closed_surface

        # The probabilities place the surface between voxels; the mask decides which voxels it encloses.
        probability, grid = self.gland_probability.voxels, self.gland.grid
        field = np.where(self.gland.voxels, np.maximum(probability, 0.55), np.minimum(probability, 0.45))
        mesh = closed_surface(Volume(field, grid))
        mesh.vertices = grid.to_patient_mm(grid.frame_to_indices(mesh.vertices))
        return mesh

    @property
    def quality(self) -> str:
        return "; ".join(self.flags) or "ok"
