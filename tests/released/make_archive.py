"""Archive what a user of a release would have stored, made by that release's code.

    python tests/released/make_archive.py 73eedf5 tests/released/format_1.tar.xz

models/NAME/         a saved model
models/NAME.parquet  rows that it was not trained on, with their targets
models/NAME.json     its predictions and score for those rows, and its fitted attributes
work/                table.csv, a run folder, a sweep, their MLflow store, and new.csv with the run's predictions.csv
project/             a project from `cosboost init` after `dvc repro`, without its .git
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]
FEATURES, TARGETS = ["x0", "x1", "x2", "region", "time"], ["a", "b", "c"]
MODELS = {
    "default": {"parameters": {"scaler": "standard", "weights": {"a": 1, "b": 2, "c": 1}}},
    "best": {"parameters": {"scaler": "mean_abs", "preset": "best"}, "zone": "America/New_York"},
    "per_output": {"parameters": {"scaler": "geometric_median", "trees": "per_output"}},
    "single_centred": {"parameters": {"center": True}, "targets": "b"},
}
READING = ["data.id=id", "data.missing=[-200,unknown]"]
TABLE = ["data=table", "data.path=table.csv", "data.targets=[a,b,c]", *READING, "model.n_estimators=12"]
REGISTER = """
import mlflow
mlflow.set_tracking_uri("sqlite:///mlflow.db")
(run,) = mlflow.search_runs(search_all_experiments=True, output_format="list")
mlflow.register_model(f"runs:/{run.info.run_id}/model", "released")
"""


def make_table(n, seed):
    rng = np.random.default_rng(seed)
    x, region = rng.normal(size=(n, 3)), rng.choice(["EU", "NA", "Süd", "gap"], n).astype(object)
    region[:3] = "rare"
    time = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.choice(24 * 300, n, replace=False)), "h")
    signal = [
        x[:, 0] + 2 * (region == "NA") - 2 * (region == "gap") + 3 * (region == "rare"),
        np.sign(x[:, 1]) * np.where(region == "EU", 2, -1) + (time.hour < 12),
        x[:, 0] * x[:, 2] + 1,
    ]
    y = (np.column_stack(signal) + 0.2 * rng.normal(size=(n, 3))) * [1, 10, 0.1]
    table = pd.DataFrame(np.hstack([x, y]).round(3), columns=["x0", "x1", "x2", *TARGETS])
    table = table.assign(region=pd.Series(region, dtype="str").mask(region == "gap"), time=time)
    table.loc[4::10, "x2"] = np.nan
    table.loc[7::25, "time"] = pd.NaT
    return table


def training_and_new_rows():
    new = make_table(40, seed=1)
    new.loc[3, "region"] = "unseen"
    return make_table(300, seed=0), new


def in_zone(table, zone):
    return table.assign(time=table["time"].dt.tz_localize("UTC").dt.tz_convert(zone)) if zone else table


def write_csv(table, path):
    table = table.assign(id=[f"{i:04}" for i in range(len(table))])
    table.loc[5::12, "x0"] = -200
    table.assign(x1=table["x1"].astype(object).mask(table.index % 17 == 6, "unknown")).to_csv(path, index=False)


def make_model(folder, parameters, zone=None, targets=TARGETS):
    from cosboost import CosineRegressor

    training, new = (in_zone(table, zone) for table in training_and_new_rows())
    model = CosineRegressor(n_estimators=12, verbose=0, **parameters).fit(training[FEATURES], training[targets])
    assert model.best_iteration_, f"{folder.name} has no trees"
    model.save(folder)
    new.to_parquet(folder.with_suffix(".parquet"))
    facts = {
        "features": FEATURES,
        "targets": targets,
        "predictions": model.predict(new[FEATURES]),
        "score": model.score(new[FEATURES], new[targets]),
        "scaler_method": model.scaler_.method,
        "scaled_targets": model.scaler_.transform(new[targets]),
        "best_iteration": model.best_iteration_,
        "learning_curve": model.learning_curve_,
        "feature_importances": model.feature_importances_,
    }
    folder.with_suffix(".json").write_text(json.dumps(facts, default=lambda value: np.asarray(value).tolist()))


def make_work(folder):
    folder.mkdir()
    training, new = training_and_new_rows()
    write_csv(training, folder / "table.csv")
    write_csv(new[FEATURES], folder / "new.csv")
    call(folder, "cosboost", "run", *TABLE, "hydra.run.dir=run")
    call(folder, sys.executable, "-c", REGISTER)
    call(folder, "cosboost", "predict", "run", "new.csv", "-o", "predictions.csv")
    call(folder, "cosboost", "run", "-m", *TABLE, "scaler=none,mean_abs", "hydra.sweep.dir=sweep")


def make_project(folder, table):
    call(folder.parent, "cosboost", "init", folder.name, "--data", table, "--targets", "a,b,c", *READING)
    call(folder, "dvc", "repro")
    shutil.rmtree(folder / ".git")
    shutil.rmtree(folder / ".dvc" / "tmp")


def use_release(commit, folder):
    """Make the commit's code the cosboost of this process and its children, under a neutral user name."""
    call(ROOT, "git", "archive", "--output", folder / "code.tar", commit)
    shutil.unpack_archive(folder / "code.tar", folder / "code", filter="data")
    # MLflow records the path of the program, so the installed command would leave this machine's paths in the store.
    command = folder / "bin" / "cosboost"
    command.parent.mkdir()
    command.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m cosboost "$@"\n')
    command.chmod(0o755)
    sys.path.insert(0, str(folder / "code" / "src"))
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "DVC_"))]:
        del os.environ[name]
    os.environ |= {
        "PYTHONPATH": sys.path[0],
        "PATH": os.pathsep.join([str(command.parent), str(Path(sys.executable).parent), os.environ["PATH"]]),
        "LOGNAME": "user",
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DVC_NO_ANALYTICS": "1",
    }
    import cosboost

    assert Path(cosboost.__file__).is_relative_to(folder), cosboost.__file__


def pack(folder, output):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", mtime=int(member.mtime), deep=False)

    local = [os.fsencode(path) for path in (ROOT, sys.prefix, f"{Path.home()}/")]
    for file in filter(Path.is_file, folder.rglob("*")):
        assert not any(path in file.read_bytes() for path in local), f"{file} holds a path of this machine"
    with tarfile.open(output, "w:xz", preset=9) as archive:
        for part in sorted(folder.iterdir()):
            archive.add(part, part.name, filter=anonymous)


def call(folder, *command):
    subprocess.run(command, cwd=folder, check=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("commit")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="released-", dir="/tmp") as scratch:
        use_release(arguments.commit, Path(scratch))
        stored = Path(scratch, "stored")
        (stored / "models").mkdir(parents=True)
        for name, recipe in MODELS.items():
            make_model(stored / "models" / name, **recipe)
        make_work(stored / "work")
        make_project(stored / "project", "work/table.csv")
        pack(stored, arguments.output)


if __name__ == "__main__":
    main()
