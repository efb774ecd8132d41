"""cosboost beside its peers: test cosine, time to fit and time to predict. python -m benchmarks.peers [FOLDER]"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.contenders import BOOSTED_PEERS, OURS, PEERS, TREE_PEERS, Settings
from benchmarks.measure import geometric_mean, markdown, seconds
from cosboost import DataWarning, cosine_score

HELD_OUT = ("storms", "wq", "oes10")  # No default was tuned on these.
MATCHED = "fastest peer, matched"
BATCH = 10_000


def compare_on(table: tables.Table, cap: float) -> list[dict]:
    """Every contender on every split of one table; then the fastest boosted peer with cosboost's own settings."""
    splits = list(table.splits())
    batch = splits[0][2][0].sample(BATCH, replace=True, random_state=0)

    def run(name, fit, settings_for) -> dict:
        cosines, times = [], []
        for train, valid, (X, y) in reversed(splits):
            tries = []
            while len(tries) < 3 and sum(tries) < 1:  # A quick fit is timed up to three times, and the best counts.
                settings = settings_for(train, valid)
                began = time.perf_counter()
                predict = fit(train, valid, settings)
                tries.append(time.perf_counter() - began)
            cosines.append(cosine_score(y, predict(X)))
            times.append(min(tries))
        result = {"table": table.name, "contender": name, "cosine": np.mean(cosines), "seconds": np.mean(times)}
        if name in ("cosboost", "XGBoost vector leaf"):
            result["batch_seconds"] = seconds(lambda: predict(batch), 5)
        print(*(f"{value:.4f}" if isinstance(value, float) else value for value in result.values()), flush=True)
        return result

    results = {name: run(name, fit, lambda *_: Settings(cap)) for name, fit in (OURS | PEERS).items()}
    fastest = min(BOOSTED_PEERS, key=lambda name: results[name]["seconds"])
    return [*results.values(), run(MATCHED, PEERS[fastest], lambda *parts: Settings.of_cosboost(cap, *parts))]


def summary(results: pd.DataFrame, cap: float) -> str:
    cosine, spent, batch = (
        results.pivot_table(values, "table", "contender", sort=False)
        for values in ("cosine", "seconds", "batch_seconds")
    )
    fastest = spent[list(BOOSTED_PEERS)].idxmin(axis=1)
    best_error, error_of_all = (1 - cosine[list(peers)].max(axis=1) for peers in (TREE_PEERS, PEERS))
    ratios = pd.DataFrame(
        {
            "fastest": fastest,
            "speed": spent[list(BOOSTED_PEERS)].min(axis=1) / spent["cosboost"],
            "lead": cosine["cosboost"] - [cosine.loc[name, peer] for name, peer in fastest.items()],
            "matched_speed": spent[MATCHED] / spent["cosboost"],
            "matched_lead": cosine["cosboost"] - cosine[MATCHED],
            "error": (1 - cosine["cosboost"]) / best_error,
            "best_error": (1 - cosine["cosboost best"]) / best_error,
            "error_of_all": (1 - cosine["cosboost"]) / error_of_all,
            "best_error_of_all": (1 - cosine["cosboost best"]) / error_of_all,
            "best_time": spent["cosboost best"] / spent["cosboost"],
            "predict": batch["XGBoost vector leaf"] / batch["cosboost"],
        }
    )

    def row(label: str, part: pd.DataFrame, peer: str = "") -> list[str]:
        return [
            label,
            peer,
            f"{geometric_mean(part.speed):.1f}×, {part.lead.mean():+.4f}",
            f"{geometric_mean(part.matched_speed):.1f}×, {part.matched_lead.mean():+.4f}",
            f"{part.error.median():.3f} / {part.error_of_all.median():.3f}",
            f"{part.best_error.median():.3f} / {part.best_error_of_all.median():.3f}",
            f"{geometric_mean(part.best_time):.0f}×",
            f"{geometric_mean(part.predict):.1f}×",
        ]

    def cell(name: str, contender: str) -> str:
        capped = "*" if contender in BOOSTED_PEERS and spent.loc[name, contender] >= cap else ""
        text = f"{cosine.loc[name, contender]:.4f} / {spent.loc[name, contender]:.3g}{capped}"
        return f"**{text}**" if cosine.loc[name, contender] == cosine.loc[name].max() else text

    held = ratios.index.isin(HELD_OUT)
    rows = [row(name, ratios.loc[[name]], fastest[name]) for name in ratios.index]
    parts = {"**All**": ratios, "**Tuned on**": ratios[~held], "**Held out**": ratios[held]}
    rows += [row(label, part) for label, part in parts.items() if held.any() or part is ratios]
    header = ["Table", "Fastest boosted peer", "Speed, lead", "Against it with matched settings", "Error ratio"]
    header += ["`best`: error ratio", "`best`: time", "Predicting"]
    scores = [[name, *(cell(name, contender) for contender in cosine)] for name in cosine.index]
    return f"{markdown(header, rows)}\n{markdown(['Table', *cosine], scores)}"


def plot(results: pd.DataFrame, path: Path) -> None:
    names = results["table"].unique()
    figure = Figure((11, 0.6 + 2.1 * -(-len(names) // 4)), layout="constrained")
    colours = [
        "#2563eb",
        "#1e3a8a",
        "#059669",
        "#ea580c",
        "#ca8a04",
        "#9333ea",
        "#db2777",
        "#0891b2",
        "#65a30d",
        "#92400e",
        "#6b7280",
    ]
    for i, name in enumerate(names):
        axes = figure.add_subplot(-(-len(names) // 4), 4, i + 1, xscale="log")
        rows = results[results["table"] == name]
        floor = rows["cosine"].max() - 4 * (rows["cosine"].max() - rows["cosine"].median())
        for result, colour in zip(rows.itertuples(), colours, strict=True):
            style = {"marker": "*", "s": 170} if result.contender in OURS else {"marker": "o", "s": 36}
            if result.cosine >= floor:
                axes.scatter(result.seconds, result.cosine, color=colour, zorder=2, **style)
            else:
                axes.scatter(result.seconds, floor, color=colour, marker="v", s=36, zorder=2)
            if i == 0:
                axes.scatter([], [], color=colour, label=result.contender, **style)
        axes.set_title(name + (" (held out)" if name in HELD_OUT else ""), size=10, loc="left")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(labelsize=8)
        axes.tick_params(which="minor", labelbottom=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.margins(0.12)
        axes.grid(color="#e8ebef")
    figure.legend(loc="outside upper center", ncols=6, frameon=False, fontsize=9)
    figure.supxlabel("seconds to fit; up and left is better, and ▼ is below the panel", size=10)
    figure.supylabel("test cosine", size=10)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds datasets.json and the tables that it describes")
    parser.add_argument("--cap", type=float, default=20, help="seconds after which a boosted peer is stopped")
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    warm_up = next(next(tables.built_in()).splits())
    for fit in (OURS | PEERS).values():
        fit(*warm_up[:2], Settings(1))
    found = tables.from_folder(arguments.folder) if arguments.folder else tables.built_in()
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = pd.DataFrame()
    for table in found:
        results = pd.concat([results, pd.DataFrame(compare_on(table, arguments.cap))], ignore_index=True)
        results.to_csv(arguments.out / "peers.csv", index=False)
    plot(results, arguments.out / "peers.png")
    (arguments.out / "peers.md").write_text(text := summary(results, arguments.cap))
    print(f"\n{text}")


if __name__ == "__main__":
    main()
