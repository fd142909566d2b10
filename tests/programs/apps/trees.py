"""The library that the argument names trains the same trees on the GPU and on the CPU."""

import importlib
import sys
from typing import Any

import numpy as np

library = importlib.import_module(sys.argv[1])
random = np.random.default_rng(1)
rows = random.integers(0, 16, (2000, 8)).astype(np.float32)
labels = rows[:, 0] * rows[:, 1] / 16 - rows[:, 2] + random.normal(0, 1, len(rows))


def predictions(device: str) -> Any:
    settings = {"device": device, "learning_rate": 0.3}
    if library.__name__ == "lightgbm":
        settings |= {"objective": "regression", "num_leaves": 8}
        return library.train(settings, library.Dataset(rows, labels), 5).predict(rows)
    data = library.DMatrix(rows, labels)
    return library.train(settings | {"tree_method": "hist", "max_depth": 3}, data, 5).predict(data)


expected = predictions("cpu")
assert np.corrcoef(expected, labels)[0, 1] > 0.8, "the trees have learnt nothing"
np.testing.assert_allclose(predictions("cuda"), expected, rtol=0, atol=1e-4)
print(f"{len(rows)} predictions within 1e-4")
