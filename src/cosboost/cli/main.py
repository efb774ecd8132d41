"""The commands' arguments, and the one place where an error becomes a line."""

import argparse
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

from cosboost import __version__
from cosboost.errors import DataWarning, InputError

EXAMPLES = {
    "run": """cosboost run
cosboost run scaler=standard weights=wind
cosboost run -m scaler=mean_abs,standard weights=uniform,wind
cosboost run data=table data.path=my.csv 'data.targets=[a,b,c]'""",
    "tune": """cosboost tune --trials 40
cosboost tune data=table data.path=my.csv 'data.targets=[a,b,c]' split=cv --trials 100""",
    "compare": "cosboost compare",
    "ui": "cosboost ui",
    "predict": """cosboost predict artifacts/model new.csv -o predictions.csv
cosboost predict runs:/RUN_ID/model new.csv -o predictions.parquet data.decimal=comma""",
    "export": "cosboost export artifacts/model -o model.onnx",
    "init": "cosboost init my-project --data my.csv --targets a,b,c data.time=date",
    "track": "cosboost track outputs/2027-01-31/09-30-00-000000",
    "stage": "cosboost stage train",
}
STAGES = ("configure", "load", "fit_scaler", "train", "evaluate", "track")


def parser() -> argparse.ArgumentParser:
    def layout(*names: str) -> dict[str, Any]:
        lines = [line for name in names for line in EXAMPLES[name].splitlines()]
        return {"epilog": "\n  ".join(["examples:", *lines]), "formatter_class": argparse.RawDescriptionHelpFormatter}

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, **layout(name))

    about = "Gradient boosting for people who are scored by cosine similarity."
    top = argparse.ArgumentParser("cosboost", description=about, **layout("run", "compare", "ui", "predict", "init"))
    top.add_argument("--version", action="version", version=f"cosboost {__version__}")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    run = command("run", "run an experiment, or a sweep of them, and log it to MLflow")
    run.add_argument("-m", "--multirun", action="store_true", help="sweep over comma-separated values")
    run.add_argument("--show", action="store_true", help="print the settings instead of running")
    run.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides of conf/")

    tune = command("tune", "search the model's settings, and log the trials as a sweep")
    tune.add_argument("--trials", type=int, default=40, metavar="N", help="with the default one; default: %(default)s")
    tune.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for run; these settings are not searched")

    compare = command("compare", "rank the runs of a sweep")
    compare.add_argument("sweep", nargs="?", type=Path, metavar="SWEEP_DIR", help="default: the latest sweep")

    ui = command("ui", "open MLflow's UI on this project's store, on loopback")
    ui.add_argument("--port", type=int, default=5000, help="default: %(default)s")

    predict = command("predict", "write a model's predictions for a table")
    predict.add_argument("model", metavar="MODEL", help="a model folder, a run folder or an MLflow URI")
    predict.add_argument("table", metavar="TABLE", type=Path)
    predict.add_argument("-o", "--out", type=Path, required=True, help="a .csv, .parquet or .h5ad file")
    predict.add_argument("--unit", action="store_true", help="unit vectors along the predictions")
    predict.add_argument("--id", help="the column to copy beside them; default: the run's data.id")
    predict.add_argument("--overwrite", action="store_true", help="replace OUT even if predict did not write it")
    predict.add_argument(
        "--verbatim", action="store_true", help="in a CSV, leave ids that look like formulas as they are"
    )
    predict.add_argument("overrides", nargs="*", metavar="data.KEY=VALUE", help="how to read the table")

    export = command("export", "write a model as an ONNX file, which predicts without cosboost")
    export.add_argument("model", metavar="MODEL", help="a model folder, a run folder or an MLflow URI")
    export.add_argument("-o", "--out", type=Path, required=True, help="an .onnx file")

    init = command("init", "make a git + DVC project of your own")
    init.add_argument("folder", metavar="DIR", type=Path)
    init.add_argument("--data", type=Path, metavar="FILE", help="your table, which is copied in; default: the example")
    init.add_argument("--targets", help="target columns or patterns, separated by commas")
    init.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="settings as for run, which are saved in conf/")

    command("track", "log a finished run folder to MLflow").add_argument("folder", metavar="RUN_DIR", type=Path)
    command("stage", "run one stage of dvc.yaml; DVC calls this").add_argument("name", choices=STAGES)
    return top


def main(argv: list[str] | None = None) -> None:
    top = parser()
    arguments, later = top.parse_known_args(argv)
    if later and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in later)):
        top.error(f"unrecognized arguments: {' '.join(later)}")
    options = vars(arguments) | ({"overrides": arguments.overrides + later} if later else {})
    name = options.pop("command")
    show_warnings_plainly()
    try:
        getattr(import_module(f"cosboost.cli.{name}"), name)(**options)
    except (InputError, OSError, MemoryError) as error:
        sys.exit(f"error: {one_line(error)}")
    except KeyboardInterrupt:
        # DVC deletes a stage's outputs before it calls the stage.
        again = "artifacts/ is incomplete until you run dvc repro" if name == "stage" else "Run the command"
        print(f"Interrupted. {again} again.", file=sys.stderr)
        sys.exit(130)


def one_line(error: BaseException) -> str:
    from cosboost.workflow.project import without_credentials

    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    if isinstance(error, OSError):
        text = f"{error}. Run the command again once that is fixed."
    return without_credentials(" ".join(text.split()))


def show_warnings_plainly() -> None:
    usual = warnings.formatwarning

    def plain(message: Any, category: type[Warning], *where: Any) -> str:
        return f"note: {message}\n" if issubclass(category, DataWarning) else usual(message, category, *where)

    warnings.formatwarning = plain  # type: ignore[assignment]
