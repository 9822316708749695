import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prostseg_utils.metrics.paired import paired_differences


def test_pairs_use_shared_cases_and_agree_with_the_t_interval():
    rng = np.random.default_rng(0)
    first = rng.uniform(0.5, 0.9, 80)
    second = first[:60] + rng.normal(0.01, 0.02, 60)
    rows = pd.DataFrame([(m, i, dsc) for m, scores in (("a", first), ("b", second)) for i, dsc in enumerate(scores)])
    pairs = paired_differences(rows.set_axis(["method", "case", "dsc"], axis=1), "dsc", 0).set_index("method")
    assert pairs.loc["b", "shared_cases"] == 60
    assert pairs.loc["b", "dsc_gain"] == pytest.approx((second - first[:60]).mean()) == -pairs.loc["a", "dsc_gain"]
    expected = stats.ttest_rel(second, first[:60]).confidence_interval()
    assert pairs.loc["b", ["dsc_low", "dsc_high"]].tolist() == pytest.approx(expected, abs=5e-4)
