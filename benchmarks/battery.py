"""The default beside per-output LightGBM on clean, sharp structure. python -m benchmarks.battery"""

import time

import numpy as np

from benchmarks.contenders import Settings, cosboost_default, lightgbm_per_output
from benchmarks.measure import geometric_mean, markdown
from benchmarks.structures import STRUCTURES, Structure
from cosboost import cosine_score

SEEDS = (0, 1, 2)


def compare_on(structure: Structure) -> np.ndarray:
    """(seed, contender, [test error, seconds])."""
    results = np.empty((len(SEEDS), 2, 2))
    for k, seed in enumerate(SEEDS):
        train, valid, (X, y) = next(structure.table(seed).splits())
        for contender, fit in enumerate((cosboost_default, lightgbm_per_output)):
            began = time.perf_counter()
            predict = fit(train, valid, Settings(seconds=np.inf))
            spent = time.perf_counter() - began
            results[k, contender] = 1 - cosine_score(y, predict(X)), spent
    return results


def main() -> None:
    compare_on(STRUCTURES[0])  # compiles
    rows, ratios, speeds = [], [], []
    for structure in STRUCTURES:
        results = compare_on(structure)
        (error, spent), (their_error, their_spent) = results.mean(axis=0)
        worst = (results[:, 0, 0] / results[:, 1, 0]).max()
        ratios.append(error / their_error)
        speeds.append(their_spent / spent)
        size = f"{structure.n_rows:,} × {structure.n_features}"
        figures = (
            f"{1 - error:.3f}",
            f"{1 - their_error:.3f}",
            f"{ratios[-1]:.2f}",
            f"{worst:.2f}",
            f"{speeds[-1]:.1f}×",
        )
        rows.append([f"`{structure.signal.__name__}`", size, *figures])
    overall = f"median {np.median(ratios):.2f}, most {max(ratios):.2f}", "", f"{geometric_mean(speeds):.1f}×"
    header = ["Structure", "Rows × features", "cosboost", "LightGBM", "Error ratio", "In the worst seed", "Speed"]
    print(markdown(header, [*rows, ["**All**", "", "", "", *overall]]))


if __name__ == "__main__":
    main()
