import numpy as np
import pandas as pd
import pytest
from scipy import stats

from prostseg_utils.metrics import published
from prostseg_utils.metrics.claims import CLAIMS
from prostseg_utils.metrics.tables import PROMISE12_CASES, beside_published_cases, cases_to_show, dice_by_case
from prostseg_utils.metrics.verdicts import Part, judge

NOISE = np.random.default_rng(0).normal(0, 0.004, 40)
NOISE -= NOISE.mean()


def rows_of(split="cv", cases=None, **methods):
    rows = [
        {"method": method, "split": split, "case": cases[index] if cases else f"c{index}", "dsc": dsc}
        for method, scores in methods.items()
        for index, dsc in enumerate(scores)
    ]
    return pd.DataFrame(rows)


def gain(expected, method="b", **options):
    return Part(1, "", "dsc", expected, None, lambda e: e(method) - e("a"), **options)


def claim(table, statement):
    return table[table["statement"].str.contains(statement)].iloc[0]


@pytest.mark.parametrize(
    ("expected", "gains", "verdict"),
    [
        ("higher", NOISE + 0.02, "supported"),
        ("higher", NOISE - 0.02, "contradicted"),
        ("higher", NOISE, "inconclusive"),
        ("higher", 0 * NOISE, "inconclusive"),
        ("higher", np.full(5, 0.1) + NOISE[:5], "inconclusive"),  # five cases cannot reach 0.05
        ("lower", NOISE - 0.02, "supported"),
        ("lower", NOISE + 0.02, "contradicted"),
        ("not higher", NOISE + 0.005, "supported"),
        ("not higher", NOISE + 0.02, "contradicted"),
        ("not higher", 20 * NOISE, "inconclusive"),
    ],
)
def test_the_verdict(expected, gains, verdict):
    (row,) = judge([gain(expected)], rows_of(a=[0.5] * len(gains), b=0.5 + gains), 0).itertuples()
    assert (row.verdict, row.cases, row.cases_higher) == (verdict, len(gains), (gains > 0).sum())
    assert row.effect == pytest.approx(gains.mean(), abs=1e-12)


def test_only_tests_that_ran_count_in_the_correction():
    parts = [gain("higher"), gain("lower"), gain("higher", kind="control"), gain("higher", "absent")]
    table = judge(parts, rows_of(a=[0.5] * 40, b=0.502 + NOISE), 0)
    assert table["verdict"].tolist() == ["supported", "contradicted", "control", "not run"]
    assert table["p_holm"][0] == pytest.approx(2 * stats.wilcoxon(0.002 + NOISE).pvalue)
    assert table["p_holm"][2:].isna().all()


def test_rotations_add_their_cases_once_and_training_cases_never_count():
    first = rows_of("test", a=[0.5] * 10, b=[0.6] * 10)
    seen = rows_of("train", [f"c{n}" for n in range(10, 40)], a=[0.1] * 30, b=[0.9] * 30)
    pooled = rows_of(a_rotated=[0.5] * 40, b_rotated=[0.6] * 10 + [0.4] * 30)
    for rows, cases, effect in (([first, seen], 10, 0.1), ([seen, first, pooled], 40, -0.05)):
        (row,) = judge([gain("higher")], pd.concat(rows), 0).itertuples()
        assert (row.cases, row.effect) == (cases, pytest.approx(effect))


def test_the_published_effects_are_the_sources():
    effects = {(part.statement, part.measure): part.published_effect for part in CLAIMS}
    assert {part.claim for part in CLAIMS} == set(range(1, 13))
    assert effects["The ASM improves the 3D CNN", "dsc"] == 0.005
    assert effects["The ASM improves the 3D CNN", "hd95_mm"] == -1.202
    assert effects["Method 2 beats the best threshold", "dsc"] == 0.0165
    assert effects["Method 2 errs less than the best threshold", "arvd_percent"] == -6.01
    assert effects["The ASM narrows the spread between cases", "dsc"] == 0.0092
    assert "0.004, on 7 of 15 cases, with an exact p of 0.41" in CLAIMS[0].note  # 0.38 by the normal curve


def test_the_published_rows_give_the_published_means():
    tables = (published.THESIS_SETUPS, published.THESIS_SEARCHES_TEST, published.THESIS_SEARCHES_TRAIN)
    for table, patients in zip(tables, (15, 15, 36), strict=True):
        for column in table.values():
            assert (len(column.rows), column.rows.mean()) == (patients, pytest.approx(column.mean, abs=1e-3))


def test_the_claims_that_are_no_plain_difference():
    cases = sorted(PROMISE12_CASES)
    hardness = np.linspace(0.5, 0.9, 50)
    unseen = rows_of(
        "cv",
        cases,
        cnn2d=hardness,
        threshold_best=[0.8] * 50,
        method2=[0.85] * 16 + [0.81] * 34,
        cnn3d=[0.7, 0.9] * 25,
        cnn3d_asm=[0.66, 0.74] * 25,
        cnn3d_setup4=[0.8] * 50,
        cnn3d_wide=[0.79] * 50,
        **{"threshold_0.2": [0.9] * 10 + [0.7] * 40, "threshold_0.3": [0.8] * 50},
    )
    table = judge(CLAIMS, pd.concat([unseen, rows_of("train", cnn3d_setup4=[0.85], cnn3d_wide=[0.9])]), 0)
    expected = {"hard cases": 0.04, "cases 16": 0.01, "narrows": -0.06, "filters widen": 0.06, "own best": 0.02}
    assert {words: claim(table, words)["effect"] for words in expected} == pytest.approx(expected)
    assert claim(table, "hard cases")["cases"] == 16


def test_the_papers_cases_are_shown_on_promise12_alone():
    assert cases_to_show({f"c{n}": -n for n in range(9)}, "xyz") == ["c8", "c4", "c0"]
    assert cases_to_show({"a": 1, "b": 2}, "xyz") == ["a", "b"]
    dsc = pd.DataFrame({"otsu": range(50)}, sorted(PROMISE12_CASES))
    table = beside_published_cases(dsc, "otsu", published.PAPER_METHODS_BY_CASE).set_index("case")
    assert table.loc["Case23", ["otsu", "published_otsu"]].tolist() == [23, 68.41]
    assert "published_otsu" not in beside_published_cases(dsc[:49], "otsu", published.PAPER_METHODS_BY_CASE)


def test_a_table_by_case_recomputes_the_published_deviation():
    name = "cnn3d_asm_dgl30"
    rows = pd.concat([rows_of("test", **{name: [0.7, 0.9]}), rows_of("validation", ["v"], **{name: [0.1]})])
    table = dice_by_case(rows, "test", {name: published.THESIS_SEARCHES_TEST[name]})
    assert table[name].tolist() == pytest.approx([0.7, 0.9, 0.8, 0.1414, 0.1, 0.845, 0.0209, 0.050], abs=5e-4)
