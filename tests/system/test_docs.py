"""Every example in the README and the docs runs, page by page and in order, in a fresh clone."""

import re
import sys

import pytest
from support import ROOT, make_table, shell

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("pipelines/*/README.md"))]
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


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks(p, "(?:sh|python)")], ids=lambda p: str(p.relative_to(ROOT))
)
def test_the_examples_run(page, tmp_path):
    shell("git", "clone", "-q", ROOT, tmp_path)
    table = make_table().rename(columns={"day": "date"})
    table.to_csv(tmp_path / "my.csv", index=False)
    table.drop(columns=["a", "b", "c"]).to_csv(tmp_path / "new.csv", index=False)
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    script = "\n".join(line for line in lines if not any(re.match(pattern, line) for pattern in ELSEWHERE))
    done = shell("bash", "-e", "-c", script, cwd=tmp_path)
    assert not re.search("Warning|Traceback|error", done.stderr), done.stderr
    assert shell(sys.executable, "-c", "\n".join(blocks(page, "python")), cwd=tmp_path).stderr == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_setting():
    from support import config

    text = (ROOT / "docs" / "configuration.md").read_text()
    names = [f"{section}.{name}" for section, values in config().items() for name in values]
    assert [name for name in names if f"`{name}" not in text] == []
