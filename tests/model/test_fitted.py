import sys

import numpy as np
from numpy.testing import assert_array_equal
from support import make_xy, shell

from cosboost import CosineRegressor

PREDICT = """
import sys
from pathlib import Path

sys.modules.update(lightgbm=None, sklearn=None)  # Importing either now fails.
import numpy, pandas
from cosboost.model.fitted import FittedModel

numpy.save("pred.npy", FittedModel.load(Path("model")).predict(pandas.read_parquet("X.parquet")))
"""


def test_a_model_loads_and_predicts_without_lightgbm_or_scikit_learn(tmp_path):
    X, y = make_xy()
    model = CosineRegressor("standard").fit(X, y)
    model.save(tmp_path / "model")
    X.to_parquet(tmp_path / "X.parquet")
    shell(sys.executable, "-c", PREDICT, cwd=tmp_path)
    assert_array_equal(np.load(tmp_path / "pred.npy"), model.predict(X))
