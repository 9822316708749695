"""Train the segmenter on fold 0 alone, and score it there. This is how its recipe was chosen.

    python benchmarks/segmenter_trial.py COHORT NETWORK.keras [NAME=VALUE ...]

Names are those under `segmenter.recipe`, as in training.epochs=6.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from prostseg_utils.data.download import resnet34_weights
from prostseg_utils.data.resample import to_scan_grid
from prostseg_utils.metrics.scores import score
from prostseg_utils.nets import saving, training
from prostseg_utils.preprocess.masks import clean_up
from prostseg_utils.runner.plan import Plan
from prostseg_utils.runner.watch import Watch
from prostseg_utils.segmenter.passes import look, on_usual_slices, pick_gland, prepare
from prostseg_utils.segmenter.train import train_network
from prostseg_utils.segmenter.views import Views


def main(cohort: str, network_path: str, *changes: str) -> None:
    plan = Plan.make(cohort, "cpu", None, [f"segmenter.recipe.{change}" for change in changes])
    p, fold = plan.parameters.segmenter, plan.segmenter_folds["fold0"]
    cases = plan.cases.scans
    scans = [prepare(image) for image, _ in cases.listed(fold.train)]
    labels = [on_usual_slices(label) for _, label in cases.listed(fold.train)]
    weights, started = resnet34_weights(p.encoder_weights, "segmenter"), time.process_time()
    network, _ = train_network(scans, labels, weights, p.recipe.model_dump(), plan.parameters.seed, Watch("trial"))
    print(f"Training took {(time.process_time() - started) / 60:.1f} core-minutes.")
    Path(network_path).write_bytes(network)

    model, views, rows = saving.from_bytes(network), Views(**dict(p.recipe.views)), []
    for name in fold.test:
        image, label = cases[name]
        passes = look(prepare(image), lambda inputs: training.predict(model, inputs, len(inputs)), views)
        for kind in ("wide", "close", "mean"):
            mask = clean_up(pick_gland(to_scan_grid(getattr(passes, kind), image.grid)))
            rows.append({"case": name, "pass": kind, **vars(score(mask, label))})
    scores = pd.DataFrame(rows)
    print(scores.pivot(index="pass", columns="case", values="dsc").round(3).to_string())
    print(scores.drop(columns="case").groupby("pass").mean().round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
