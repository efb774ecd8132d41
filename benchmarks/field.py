"""cosboost beside its peers on text, spectra, genes, assays and a panel. python -m benchmarks.field [FOLDER]"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import field_cosboost, field_tables
from benchmarks.field_cosboost import PRESETS
from benchmarks.field_peers import peers_for
from benchmarks.measure import geometric_mean, markdown
from cosboost import DataWarning


def compare_on(table: field_tables.Table, only: list[str] | None, threads: int) -> Iterator[dict]:
    """Each contender's result. Its seconds include its choice of settings."""
    peers = peers_for(table.train)
    for name in [*PRESETS, *peers]:
        if only and name not in only:
            continue
        began = time.perf_counter()
        if name in PRESETS:
            model = field_cosboost.fit(table.train, table.valid, threads, PRESETS[name])
            predict = model.predict
        else:
            predict = peers[name](table.train, table.valid, threads)
        spent = time.perf_counter() - began
        valid, test = (rows.score(predict(rows.X)) for rows in (table.valid, table.test))
        print(f"{table.name}, {name}: validation {valid:.4f}, test {test:.4f}, {spent:.1f} s", flush=True)
        size = field_cosboost.saved_megabytes(model) if name in PRESETS else None
        yield {"table": table.name, "contender": name, "valid": valid, "test": test, "seconds": spent, "mb": size}


def summary(results: pd.DataFrame) -> str:
    score, spent, size = (
        results.pivot_table(values, "table", "contender", sort=False) for values in ("test", "seconds", "mb")
    )

    def cell(name: str, contender: str) -> str:
        if pd.isna(score.loc[name, contender]):
            return ""
        text = f"{score.loc[name, contender]:.4f} / {spent.loc[name, contender]:.3g}"
        return f"**{text}**" if score.loc[name, contender] == score.loc[name].max() else text

    scores = markdown(
        ["Test score / seconds", *score], [[name, *(cell(name, c) for c in score)] for name in score.index]
    )
    compared = [name for name in PRESETS if name in score and "ridge" in score]
    return "\n".join([scores, *(against_peers(name, score, spent, size[name]) for name in compared)])


def against_peers(name: str, score: pd.DataFrame, spent: pd.DataFrame, size: pd.Series) -> str:
    peers = score.drop(columns=list(PRESETS), errors="ignore")
    best = peers.idxmax(axis=1)
    error = (1 - score[name]) / (1 - peers.max(axis=1))
    lead = score[name] - score["ridge"]
    speed = pd.Series({table: spent.loc[table, peer] for table, peer in best.items()}) / spent[name]
    ridge_speed = spent["ridge"] / spent[name]
    formats = [(error, "{:.3f}"), (lead, "{:+.4f}"), (speed, "{:.2f}×"), (ridge_speed, "{:.2f}×"), (size, "{:.1f}")]
    rows = [[table, peer, *(form.format(values[table]) for values, form in formats)] for table, peer in best.items()]
    overall = [f"median {error.median():.3f}, most {error.max():.3f}", f"least {lead.min():+.4f}"]
    overall += [f"geometric mean {geometric_mean(values):.2f}×" for values in (speed, ridge_speed)]
    header = [name, "Best peer", "Error ratio", "Lead over ridge", "Speed against best peer", "Speed against ridge"]
    return markdown([*header, "Saved MB"], [*rows, ["**All**", "", *overall, f"most {size.max():.1f}"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="holds datasets.json and the tables that it describes")
    parser.add_argument("--only", nargs="+", metavar="CONTENDER", help="such as: cosboost ridge 'kernel ridge'")
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="by default, all")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    threadpool_limits(arguments.threads)
    if not arguments.only or PRESETS.keys() & arguments.only:
        for table in field_tables.built_in():  # Numba compiles each kind of table's code on first use.
            field_cosboost.fit(table.train, table.valid, arguments.threads)
    arguments.out.mkdir(parents=True, exist_ok=True)
    results = []
    for table in field_tables.from_folder(arguments.folder) if arguments.folder else field_tables.built_in():
        if not arguments.tables or table.name in arguments.tables:
            results += compare_on(table, arguments.only, arguments.threads)
            pd.DataFrame(results).to_csv(arguments.out / "field.csv", index=False)
    if not results:
        parser.error("--only and --tables name no contender on any table.")
    (arguments.out / "field.md").write_text(text := summary(pd.DataFrame(results)))
    print(f"\n{text}")


if __name__ == "__main__":
    main()
