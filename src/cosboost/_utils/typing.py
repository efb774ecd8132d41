"""Names for arrays, by their shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[Any]  # one dimension
Matrix = NDArray[Any]  # (n_samples, n_outputs), unless a docstring says otherwise
Index = NDArray[np.intp]
