"""`cosboost tune`: a search of the model's settings, whose result is a sweep."""

import gc
import io
import shlex
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.types import Override
from omegaconf import OmegaConf
from tqdm import tqdm

from cosboost.cli.compare import report
from cosboost.cli.config import composed, config_folder, explained, parsed, plain
from cosboost.cli.imports import without_sklearn
from cosboost.cli.sweep import begun, finish, log_or_say
from cosboost.errors import InputError
from cosboost.workflow import project
from cosboost.workflow.runs.folder import RunFolder
from cosboost.workflow.runs.sweeps import Job, Sweep
from cosboost.workflow.tracking import runs
from cosboost.workflow.tracking.tracker import Tracker, start_tracker

if TYPE_CHECKING:  # They import NumPy, which must wait until the tracker has started.
    from cosboost.workflow.data.dataset import Dataset
    from cosboost.workflow.tuning import Dimension, Trial

N_LEADERS = 3  # Beside the default, so many trials get a model and a report.


def tune(overrides: list[str], trials: int) -> None:
    given = parsed(overrides)
    _check(given, trials)
    composition = composed([override.input_line or "" for override in given], with_hydra=True)
    settings, folder = plain(composition), RunFolder(Path(composition.hydra.sweep.dir).absolute())
    kept = [override.input_line or "" for override in given if not override.is_hydra_override()]
    with start_tracker() as tracker:
        with without_sklearn():
            from cosboost.workflow import tuning
            from cosboost.workflow.config import Config, parse
            from cosboost.workflow.stages.load import load

        config = parse(Config, settings)
        if config.model.dask:
            raise InputError("tune trains in one process, not on Dask. Set model.dask=null, or sweep with run -m.")
        space = _space(fixed={*config.model.parameters, *(o.key_or_group.removeprefix("model.") for o in given)})
        dataset = load(config.data, config.split)
        print(*dataset.facts.summary, f"Searching {', '.join(each.name for each in space)}.", sep="\n", flush=True)
        with begun(folder, f"tune {trials} trials", tracker) as sweep:
            results = Results(sweep, tracker, dataset, settings, kept)
            try:
                results.collect(islice(tuning.search(config, dataset, space), trials), trials)
            finally:  # also after Ctrl-C
                results.conclude()


def _check(given: list[Override], trials: int) -> None:
    if not find_spec("optuna"):
        raise InputError("Tuning needs the tune extra. Install it: pip install 'cosboost[tune]'.")
    if trials < 1:
        raise InputError(f"--trials is {trials}, but must be at least 1.")
    for override in given:
        if override.is_sweep_override():
            raise InputError(f"{override.input_line} has several values. Give one, or search them in conf/tune.yaml.")
        if override.is_hydra_override() and override.key_or_group != "hydra.sweep.dir":
            raise InputError(f"tune runs its trials itself, and cannot use {override.input_line}. Leave that out.")


def _space(fixed: set[str]) -> list["Dimension"]:
    """The search space, without the settings that the user has fixed."""
    from cosboost.workflow.tuning import Dimension

    own = config_folder() / "tune.yaml"
    path = own if own.exists() else project.SHIPPED / "conf" / "tune.yaml"
    with explained():
        entries = OmegaConf.to_container(OmegaConf.load(path))
    try:
        if not isinstance(entries, dict):
            raise InputError("Each line must name a setting, as in num_leaves: {times: [0.5, 2]}.")
        space = [Dimension.parse(str(name), entry) for name, entry in entries.items() if name not in fixed]
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None
    if not space:
        raise InputError(f"There is nothing to search. Set fewer model settings, or list more in {own}.")
    return space


@dataclass
class Results:
    """Turns trials into a sweep. The default and the leaders become whole jobs; the others keep only their score."""

    sweep: Sweep
    tracker: Tracker
    dataset: "Dataset"
    settings: dict[str, Any]
    overrides: list[str]
    trials: list["Trial"] = field(default_factory=list)
    unlogged: list["Trial"] = field(default_factory=list)  # the default, and then the leaders, the best first

    def collect(self, trials: Iterable["Trial"], total: int) -> None:
        with tqdm(desc="tuning", total=total, unit=" trials", disable=None, leave=False) as bar:
            for trial in trials:
                if all(trial.valid.score > other.valid.score for other in self.unlogged):
                    bar.write(f"{trial.name}: {trial.valid.score:.4f} on validation rows")
                self._add(trial)
                bar.update()
                gc.collect(0)  # The program seldom collects by itself, and a trial's garbage may hold a table.

    def conclude(self) -> None:
        """Run the default and the leaders in full, and compare them."""
        if not self.trials:
            return
        print(f"\nMaking models and reports for {len(self.unlogged)} of {len(self.trials)} trials.", flush=True)
        try:
            while self.unlogged:
                self._run_in_full(self.unlogged[0])
                del self.unlogged[0]
        finally:
            for trial in self.unlogged:
                self._log_score(trial)
        winner = report(self.sweep, self.tracker)
        command = shlex.join(["cosboost", "run", *winner.overrides])
        print(f"\nWinner: {winner.name}. Reproduce it with:\n{command}", flush=True)

    def _add(self, trial: "Trial") -> None:
        self.trials.append(trial)
        self.unlogged.append(trial)
        self.sweep.record_trials([{"model": each.changes, "valid": each.valid.score} for each in self.trials])
        self.unlogged.sort(key=lambda each: (each.number > 0, -each.valid.score))
        if len(self.unlogged) > 1 + N_LEADERS:
            self._log_score(self.unlogged.pop())

    def _log_score(self, trial: "Trial") -> None:
        metrics = {"valid_reference_cosine": trial.valid.score}
        self.tracker.send(log_or_say, runs.log_trial, self._settings(trial), trial.name, self.sweep.parent, metrics)

    def _run_in_full(self, trial: "Trial") -> None:
        from cosboost.workflow import experiment

        settings, folder = self._settings(trial), RunFolder(self.sweep.folder / str(trial.number))
        changes = [
            f"{'' if name in self.settings['model'] else '++'}model.{name}={value}"
            for name, value in trial.changes.items()
        ]
        with folder.locked():
            with redirect_stdout(io.StringIO()):
                experiment.run(settings, folder.path, lambda *_: self.dataset)
            job = Job(trial.number, trial.name, self.overrides + changes, None, folder)
            finish(self.sweep, job, settings, self.tracker)

    def _settings(self, trial: "Trial") -> dict[str, Any]:
        return self.settings | {"model": self.settings["model"] | trial.changes}
