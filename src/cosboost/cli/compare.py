"""`cosboost compare`."""

from pathlib import Path

from cosboost.workflow import comparison
from cosboost.workflow.run_folder import RunFolder
from cosboost.workflow.sweeps import Sweep
from cosboost.workflow.tracking import runs


def compare(sweep: Path | None) -> None:
    report(Sweep.open(sweep))


def report(sweep: Sweep) -> None:
    result, folder = comparison.compare(sweep), RunFolder(sweep.folder / "comparison")
    comparison.save(result, sweep)
    print(f"\n{result.text()}\nTable and plots: {folder.path}")
    runs.log_comparison(sweep.parent, folder, result.jobs[0].name)
