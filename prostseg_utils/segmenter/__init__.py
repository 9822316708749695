"""The recommended segmenter: how it is trained, stored and applied. Applying it needs no TensorFlow."""
