"""XGBoost trains the same trees on the GPU and on the CPU."""

from typing import Any

import numpy as np
import xgboost

random = np.random.default_rng(1)
rows = random.integers(0, 16, (2000, 8)).astype(np.float32)
labels = rows[:, 0] * rows[:, 1] / 16 - rows[:, 2] + random.normal(0, 1, len(rows))


def predictions(device: str) -> Any:
    data = xgboost.DMatrix(rows, labels)
    settings = {"device": device, "tree_method": "hist", "max_depth": 3}
    return xgboost.train(settings, data, num_boost_round=5).predict(data)


expected = predictions("cpu")
assert np.corrcoef(expected, labels)[0, 1] > 0.8, "the trees have learnt nothing"
np.testing.assert_allclose(predictions("cuda"), expected, rtol=0, atol=1e-4)
print(f"{len(rows)} predictions within 1e-4")
