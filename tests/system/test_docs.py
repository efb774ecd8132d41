"""Every example in the README and the docs runs, page by page and in order, in a fresh clone.

So does every example that a release's pages held.
"""

import re
import sys
from fnmatch import fnmatch

import pytest
from support import ROOT, make_table, shell

RELEASES = ["73eedf5"]
PAGE_PATTERNS = ["README.md", "docs/*.md", "pipelines/*/README.md"]
PAGES = [page for pattern in PAGE_PATTERNS for page in sorted(ROOT.glob(pattern))]
# Commands that need a server, a cluster or a new environment, and the test that runs each.
ELSEWHERE = {
    r"make run$": "system/test_offline.py",
    r"make test$": "../.ci/run",
    r"(source \.venv|pip install)": "system/test_install.py",
    r"cosboost ui": "system/test_browser.py",
    r".*mlflow models serve": "test_predict.py",
    r"(mlflow server|export MLFLOW_TRACKING_URI|.*hydra/launcher=slurm)": "system/test_slurm.py",
    r"(dask |.*model\.dask=)": "system/test_dask.py",
}


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def released_pages(commit):
    names = shell("git", "ls-tree", "-r", "--name-only", commit, cwd=ROOT).stdout.splitlines()
    return {
        f"{commit}:{name}": shell("git", "show", f"{commit}:{name}", cwd=ROOT).stdout
        for name in names
        if any(fnmatch(name, pattern) for pattern in PAGE_PATTERNS)
    }


def distinct_examples():
    """The shell and Python examples of today's pages, and of each released page where they differ."""
    pages = {str(page.relative_to(ROOT)): page.read_text() for page in PAGES}
    for commit in RELEASES:
        pages |= released_pages(commit)
    first_page = {}
    for name, text in pages.items():
        first_page.setdefault(("".join(blocks(text, "sh")), "\n".join(blocks(text, "python"))), name)
    return [pytest.param(*examples, id=name) for examples, name in first_page.items() if any(examples)]


@pytest.mark.parametrize(("commands", "program"), distinct_examples())
def test_the_examples_run(commands, program, tmp_path):
    shell("git", "clone", "-q", ROOT, tmp_path)
    table = make_table().rename(columns={"day": "date"})
    table.to_csv(tmp_path / "my.csv", index=False)
    table.drop(columns=["a", "b", "c"]).to_csv(tmp_path / "new.csv", index=False)
    lines = commands.replace("\\\n", "").splitlines()
    script = "\n".join(line for line in lines if not any(re.match(pattern, line) for pattern in ELSEWHERE))
    done = shell("bash", "-e", "-c", script, cwd=tmp_path)
    assert not re.search("Warning|Traceback|error", done.stderr), done.stderr
    assert shell(sys.executable, "-c", program, cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_setting():
    from support import config

    text = (ROOT / "docs" / "configuration.md").read_text()
    names = [f"{section}.{name}" for section, values in config().items() for name in values]
    assert [name for name in names if f"`{name}" not in text] == []
