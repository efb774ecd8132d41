"""`cosboost compare`."""

import os
import sys
from pathlib import Path

from cosboost.workflow.runs.sweeps import Job, Sweep
from cosboost.workflow.tracking import sweeps
from cosboost.workflow.tracking.tracker import Tracker, start_tracker


def compare(sweep: Path | None) -> None:
    try:
        with start_tracker() as tracker:
            report(Sweep.open(sweep), tracker)
    except BrokenPipeError:  # The reader has seen enough, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush fails too


def report(sweep: Sweep, tracker: Tracker) -> Job:
    """Returns the leader."""
    from cosboost.workflow.reports import comparison_report
    from cosboost.workflow.runs import comparison

    for job in sweep.jobs():
        job.folder.refuse_mixed()
    result = comparison.compare(sweep)
    print(f"\n{comparison_report.text(result)}")
    if learnt_from := result.jobs[0].folder.learnt_from:
        print(f"{result.jobs[0].name}: {learnt_from}")
    files = comparison_report.save(result, sweep)
    print(f"Table and plots: {files[0].parent}", flush=True)
    tracker.call(sweeps.log_comparison, sweep.parent, files, result)
    return result.jobs[0]
