"""The sources' figures, as they print them."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Column:
    """One method's column of Dice by patient, and the mean and deviation that are printed under it."""

    mean: float
    sd: float
    printed: str

    @property
    def rows(self) -> np.ndarray:
        return np.array(self.printed.split(), float)


# Pop 2021, Tables 4.1 and 4.2: (mean, standard deviation). HD95 is printed without a unit.
THESIS_TRAIN = {
    "cnn3d": {"dsc": (0.893, 0.0205), "hd95_no_unit": (7.941, 3.2115)},
    "cnn3d_asm": {"dsc": (0.881, 0.0399), "hd95_no_unit": (8.618, 2.1658)},
    "cnn2d": {"dsc": (0.886, 0.0308), "hd95_no_unit": (6.287, 2.7191)},
}
THESIS_TEST = {
    "cnn3d": {"dsc": (0.840, 0.0387), "hd95_no_unit": (10.747, 5.3995)},
    "cnn3d_asm": {"dsc": (0.845, 0.0479), "hd95_no_unit": (9.545, 3.0378)},
    "cnn2d": {"dsc": (0.878, 0.0275), "hd95_no_unit": (6.403, 2.1045)},
}
# Kang et al. 2021, Table 2, the 3D U-Net's rows.
PAPER_UNET = {
    "threshold_0.2": {"dsc_percent": (85.44, 13.66), "hd_mm": (12.15, 13.48), "arvd_percent": (16.24, 18.74)},
    "threshold_0.3": {"dsc_percent": (86.57, 13.03), "hd_mm": (9.34, 8.72), "arvd_percent": (13.13, 13.70)},
    "threshold_0.4": {"dsc_percent": (84.79, 14.89), "hd_mm": (11.26, 10.33), "arvd_percent": (13.97, 14.14)},
    "otsu": {"dsc_percent": (86.04, 12.67), "hd_mm": (9.75, 7.52), "arvd_percent": (13.07, 8.34)},
    "method1": {"dsc_percent": (87.48, 7.22), "hd_mm": (7.75, 3.23), "arvd_percent": (8.89, 6.35)},
    "method2": {"dsc_percent": (88.22, 6.83), "hd_mm": (6.52, 2.87), "arvd_percent": (7.12, 6.02)},
}
# The same table, the 3D ResNet's rows.
PAPER_RESNET = {
    "resnet_threshold_0.2": {"dsc_percent": (87.13, 5.58), "hd_mm": (7.95, 5.87), "arvd_percent": (11.86, 12.86)},
    "resnet_threshold_0.3": {"dsc_percent": (86.53, 8.91), "hd_mm": (8.42, 7.58), "arvd_percent": (10.15, 15.02)},
    "resnet_threshold_0.4": {"dsc_percent": (85.05, 13.68), "hd_mm": (11.70, 11.24), "arvd_percent": (11.46, 17.94)},
    "resnet_otsu": {"dsc_percent": (87.35, 5.59), "hd_mm": (7.34, 4.12), "arvd_percent": (8.61, 10.86)},
    "resnet_method1": {"dsc_percent": (88.77, 2.92), "hd_mm": (4.53, 2.73), "arvd_percent": (6.93, 6.24)},
    "resnet_method2": {"dsc_percent": (89.01, 2.72), "hd_mm": (4.36, 2.45), "arvd_percent": (5.45, 4.68)},
}
# Its Table 3.
PAPER_CHANNELS = {
    "method1_p": {"dsc_percent": (86.84, 12.87)},
    "method1_ps": {"dsc_percent": (87.23, 11.32)},
    "method1_pst": {"dsc_percent": (87.48, 7.22)},
    "method2_p": {"dsc_percent": (87.12, 10.58)},
    "method2_ps": {"dsc_percent": (87.58, 11.27)},
    "method2_pst": {"dsc_percent": (88.22, 6.83)},
}
# Its Tables 1 and 4: Dice in percent, on PROMISE12's cases. Table 1 prints 88.07 without the point.
PAPER_THRESHOLDS_BY_CASE = {
    case: dict(zip(("threshold_0.1", "threshold_0.2", "threshold_0.3", "threshold_0.4"), row, strict=True))
    for case, row in {
        "Case08": (79.70, 88.07, 88.97, 83.65),
        "Case18": (87.04, 85.81, 83.68, 79.92),
        "Case23": (85.10, 79.31, 72.71, 70.66),
        "Case31": (79.14, 85.43, 85.77, 88.67),
        "Case35": (87.85, 88.52, 88.62, 87.27),
        "Case46": (81.89, 84.27, 85.75, 86.72),
    }.items()
}
PAPER_METHODS_BY_CASE = {
    case: dict(zip(("threshold_0.3", "otsu", "method1", "method2"), row, strict=True))
    for case, row in {
        "Case16": (80.79, 80.53, 87.16, 87.45),
        "Case37": (82.44, 81.88, 86.71, 88.99),
        "Case23": (72.71, 68.41, 82.39, 85.93),
        "Case34": (86.63, 89.14, 86.85, 86.73),
        "Case14": (89.47, 88.65, 92.42, 92.48),
        "Case22": (89.37, 88.86, 89.30, 89.13),
    }.items()
}
PAPER_HARD_CASES = ("Case16", "Case23", "Case37")
PAPER_HISTOGRAM_CASES = ("Case14", "Case22", "Case34", "Case23")

# Pop 2021, Tables 4.5 and 4.6: 8 filters, 12, and 12 with batch normalisation.
THESIS_FILTERS_TRAIN = {
    "cnn3d_setup4": {"dsc": (0.893, 0.0205)},
    "cnn3d_wide": {"dsc": (0.896, 0.0285)},
    "cnn3d_wide_bn": {"dsc": (0.939, 0.0288)},
}
THESIS_FILTERS_TEST = {
    "cnn3d_setup4": {"dsc": (0.840, 0.0387)},
    "cnn3d_wide": {"dsc": (0.831, 0.047)},
    "cnn3d_wide_bn": {"dsc": (0.848, 0.0424)},
}
# Its Tables 4.4, 4.7 and 4.8. The first two list the same patients in the same order.
THESIS_SETUPS = {
    "cnn3d_setup1": Column(
        0.803,
        0.0527,
        "0.783 0.867 0.738 0.786 0.891 0.818 0.871 0.84 0.773 0.824 0.671 0.727 0.816 0.775 0.869",
    ),
    "cnn3d_setup2": Column(
        0.825,
        0.0209,
        "0.811 0.872 0.801 0.767 0.87 0.823 0.876 0.86 0.767 0.834 0.85 0.778 0.834 0.783 0.844",
    ),
    "cnn3d_setup3": Column(
        0.782,
        0.0379,
        "0.79 0.833 0.759 0.809 0.839 0.722 0.803 0.72 0.754 0.855 0.685 0.722 0.832 0.785 0.816",
    ),
    "cnn3d_setup4": Column(
        0.84,
        0.0224,
        "0.827 0.873 0.796 0.787 0.909 0.844 0.877 0.802 0.81 0.857 0.87 0.816 0.887 0.783 0.872",
    ),
}
THESIS_SEARCHES_TEST = {
    "cnn3d_asm_dgl1": Column(
        0.838,
        0.0527,
        "0.815 0.853 0.824 0.759 0.903 0.878 0.867 0.86 0.737 0.87 0.89 0.815 0.871 0.769 0.858",
    ),
    "cnn3d_asm_dgl30": Column(
        0.845,
        0.0209,
        "0.813 0.873 0.815 0.811 0.9 0.874 0.893 0.886 0.742 0.861 0.89 0.803 0.887 0.766 0.86",
    ),
    "cnn3d_asm_gl3": Column(
        0.844,
        0.053,
        "0.838 0.859 0.8252 0.76 0.921 0.877 0.888 0.864 0.728 0.871 0.892 0.806 0.876 0.777 0.882",
    ),
}
THESIS_SEARCHES_TRAIN = {
    "cnn3d_asm_dgl1": Column(
        0.875,
        0.0315,
        "0.841 0.89 0.849 0.844 0.883 0.822 0.797 0.863 0.893 0.889 0.886 0.862 0.878 0.907 0.884 0.876 0.905 "
        "0.882 0.913 0.861 0.854 0.935 0.921 0.857 0.829 0.889 0.816 0.902 0.904 0.87 0.868 0.908 0.896 0.871 "
        "0.914 0.841",
    ),
    "cnn3d_asm_dgl30": Column(
        0.881,
        0.0209,
        "0.848 0.897 0.857 0.841 0.898 0.825 0.826 0.869 0.895 0.899 0.88 0.872 0.9 0.917 0.916 0.875 0.906 0.87 "
        "0.94 0.869 0.847 0.934 0.917 0.854 0.813 0.9 0.813 0.893 0.871 0.884 0.879 0.924 0.903 0.908 0.927 0.849",
    ),
    "cnn3d_asm_gl3": Column(
        0.877,
        0.0295,
        "0.861 0.904 0.852 0.85 0.887 0.841 0.787 0.848 0.893 0.889 0.875 0.853 0.875 0.899 0.882 0.864 0.888 "
        "0.889 0.901 0.878 0.866 0.933 0.921 0.846 0.837 0.889 0.839 0.905 0.904 0.893 0.883 0.902 0.897 0.872 "
        "0.923 0.85",
    ),
}
