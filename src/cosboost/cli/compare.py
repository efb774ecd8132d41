"""`cosboost compare`."""

from pathlib import Path

from cosboost.workflow.reports import comparison_report
from cosboost.workflow.runs import comparison
from cosboost.workflow.runs.sweeps import Sweep
from cosboost.workflow.tracking import runs


def compare(sweep: Path | None) -> None:
    report(Sweep.open(sweep))


def report(sweep: Sweep) -> None:
    for job in sweep.jobs():
        job.folder.refuse_mixed()
    result = comparison.compare(sweep)
    print(f"\n{comparison_report.text(result)}")
    files = comparison_report.save(result, sweep)
    print(f"Table and plots: {files[0].parent}")
    runs.log_comparison(sweep.parent, files, result.jobs[0].name)
