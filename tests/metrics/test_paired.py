import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prostseg_utils.metrics.paired import detectable_effect, holm, paired_differences, wilcoxon_p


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


def test_holm_on_a_worked_example():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm(np.array([0.6, 0.9])).tolist() == [1, 1]


def test_wilcoxon_leaves_out_unchanged_cases():
    assert wilcoxon_p(np.array([0, 0, 1, 2, 3, 4, 5, 6.0])) == pytest.approx(2 / 2**6)
    assert wilcoxon_p(np.zeros(5)) == 1


def test_the_detectable_effect_is_found_four_times_in_five():
    rng = np.random.default_rng(0)
    effect = detectable_effect(0.05 * stats.zscore(rng.normal(size=13), ddof=1))
    p_values = stats.ttest_1samp(rng.normal(effect, 0.05, (4000, 13)), 0, axis=1).pvalue
    assert (p_values < 0.05).mean() == pytest.approx(0.8, abs=0.02)
