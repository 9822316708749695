"""The paper's patch-wise prediction and its binarisation."""
