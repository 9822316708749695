"""An untrained nnU-Net, as it plans itself for a cohort. Trained weights would take the same time.

This runs in the peers' environment, with nnU-Net's three folders set.
"""

import json
import os
import sys
from pathlib import Path

import SimpleITK as sitk
import torch
from nnunetv2.experiment_planning.plan_and_preprocess_api import extract_fingerprints, plan_experiments
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

NAME = "Dataset001_Prostate"


def main(cohort: Path) -> None:
    raw, images = Path(os.environ["nnUNet_raw"], NAME), sorted((cohort / "images").iterdir())  # noqa: SIM112
    for part in ("imagesTr", "labelsTr"):
        (raw / part).mkdir(parents=True)
    for number, image in enumerate(images):
        sitk.WriteImage(sitk.ReadImage(image), raw / "imagesTr" / f"{number}_0000.nii.gz")
        sitk.WriteImage(sitk.ReadImage(cohort / "labels" / image.name) > 0, raw / "labelsTr" / f"{number}.nii.gz")
    dataset = {"channel_names": {"0": "T2"}, "labels": {"background": 0, "gland": 1}, "file_ending": ".nii.gz"}
    (raw / "dataset.json").write_text(json.dumps(dataset | {"numTraining": len(images)}))
    extract_fingerprints([1], num_processes=1)
    plan_experiments([1])

    plans = json.loads(Path(os.environ["nnUNet_preprocessed"], NAME, "nnUNetPlans.json").read_text())  # noqa: SIM112
    manager = PlansManager(plans)
    network = nnUNetTrainer.build_network_architecture(manager, manager.get_configuration("3d_fullres"), 1, 2, False)
    model = Path(os.environ["nnUNet_results"], NAME, "nnUNetTrainer__nnUNetPlans__3d_fullres")  # noqa: SIM112
    (model / "fold_0").mkdir(parents=True)
    (model / "plans.json").write_text(json.dumps(plans))
    (model / "dataset.json").write_text(json.dumps(dataset))
    checkpoint = {
        "network_weights": network.state_dict(),
        "trainer_name": "nnUNetTrainer",
        "init_args": {"configuration": "3d_fullres"},
        "inference_allowed_mirroring_axes": (0, 1, 2),
    }
    torch.save(checkpoint, model / "fold_0" / "checkpoint_final.pth")
    print(sum(weights.numel() for weights in network.parameters()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
