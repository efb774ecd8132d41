"""`cosboost compare`."""

from pathlib import Path

from cosboost.workflow.reports import comparison_report
from cosboost.workflow.runs import comparison
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.runs.sweeps import Sweep
from cosboost.workflow.tracking import runs


def compare(sweep: Path | None) -> None:
    report(Sweep.open(sweep))


def report(sweep: Sweep) -> None:
    result, folder = comparison.compare(sweep), RunFolder(sweep.folder / "comparison")
    comparison_report.save(result, sweep)
    print(f"\n{comparison_report.text(result)}\nTable and plots: {folder.path}")
    runs.log_comparison(sweep.parent, folder, result.jobs[0].name)
