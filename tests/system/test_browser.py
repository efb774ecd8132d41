"""A sweep in MLflow's UI, and reports, as someone sees them. SCREENSHOTS=DIR keeps pictures of the UI."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright
from support import TABLE, free_port, make_table, shell, started

NO_CALLS_HOME = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
WIDE, NARROW = {"width": 1400, "height": 860}, {"width": 800, "height": 860}
# The charts' texts that are drawn small, reach beyond their chart or overlap another.
ILLEGIBLE_TEXTS = """() => [...document.querySelectorAll("figure > svg")].flatMap(chart => {
    const frame = chart.getBoundingClientRect(), texts = [...chart.querySelectorAll("text")];
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
    return texts.filter(text => {
        const box = text.getBoundingClientRect();
        return box.height < 12 || box.left < frame.left || box.right > frame.right
            || texts.some(other => other !== text && overlap(box, other.getBoundingClientRect()));
    }).map(text => text.textContent);
})"""


def launch(playwright):
    return playwright.chromium.launch(executable_path=shutil.which("chromium"), args=NO_CALLS_HOME)


def assert_legible(path):
    with sync_playwright() as playwright:
        page = launch(playwright).new_page()
        page.goto(path.as_uri())
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator("svg text").count() > 30
            assert page.evaluate(ILLEGIBLE_TEXTS) == []


@contextmanager
def opened_ui():
    """The page at the address that `cosboost ui` prints."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    server = started("cosboost", "ui", "--port", port, ready=f"{url}/health", stdout=subprocess.PIPE, text=True)
    with server as ui, sync_playwright() as playwright:
        context = launch(playwright).new_context(viewport=WIDE)
        context.route(lambda to: to.startswith("http") and not to.startswith(url), lambda route: route.abort())
        expect.set_options(timeout=60_000)
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(re.search(r"http\S+", ui.stdout.readline())[0])
        page.locator("[data-component-id='mlflow.assistant.chat_panel.close']").click()  # It opens on a first visit.
        yield page


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        for label, size in (("narrow", NARROW), ("wide", WIDE)):
            page.set_viewport_size(size)
            page.wait_for_timeout(1000)
            page.screenshot(path=f"{folder}/mlflow-{name}-{label}.png", animations="disabled")


def test_the_printed_address_leads_to_the_leader(folder):
    shell("cosboost", "run", "-m", "weights=uniform,wind,temperature")
    table = shell("cosboost", "compare").stdout
    leader, score = re.search(r"^1 +(\S+) +(\S+) .* leader$", table, re.MULTILINE).groups()
    with opened_ui() as page:
        expect(page.locator(".ag-header-cell[col-id^=metrics][aria-colindex='3']")).to_have_text(
            "valid_reference_cosine"
        )
        expect(page.get_by_role("gridcell", name=leader, exact=True)).to_be_in_viewport()
        page.locator("[role=row]", has_text="sweep weights").locator("button:visible").first.click()
        expect(page.get_by_role("link", name="★")).to_have_text(f"#1 ★ {leader}")
        photograph(page, "list")

        page.locator("[role=row]", has_text="sweep weights").get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        plot = page.get_by_role("tabpanel", name="Parallel Coordinates Plot")
        expect(plot.locator(".axis-title").last).to_have_text("valid_reference_cosine")
        expect(plot.locator(".axis-title").first).to_have_text("choice.weights")
        assert float(plot.locator(".axis-extent-top-text").last.text_content()) == pytest.approx(float(score), abs=1e-4)
        photograph(page, "compare")

        page.go_back()
        page.get_by_role("link", name="sweep weights").click()
        expect(page.get_by_text(f"1. {leader} · validation {score}")).to_be_in_viewport()
        photograph(page, "sweep")
        links = [page.get_by_role("link", name=name, exact=True).first for name in ("Compare the runs", leader)]
        comparison, run = (link.evaluate("link => link.href") for link in links)
        page.goto(comparison)
        expect(page.get_by_text("Comparing 3 Runs")).to_be_visible()
        page.goto(run)
        expect(page.get_by_role("heading", name=f"★ {leader}")).to_be_visible()
        photograph(page, "run")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("scaler.json", exact=True).click()
        expect(page.get_by_text('"mean_abs"')).to_be_visible()
        page.get_by_text("report.html", exact=True).click()
        report = page.frame_locator("iframe")
        expect(report.get_by_role("heading", name="The model beats the constant")).to_be_visible()
        expect(report.locator("#baselines").get_by_text("Model against baselines")).to_be_visible()


def test_a_failed_job_is_shown_and_its_name_stays_text(folder):
    name = "<b>x</b> | *y* _z_ `c` www.example.invalid :smile: @me ![i](i.png) &lt;"
    swept = f"data.id=id,'{name}'"
    assert shell("cosboost", "run", "-m", *TABLE[:-1], "model.n_estimators=0", swept, check=False).returncode == 1
    with opened_ui() as page:
        page.get_by_role("link", name="sweep data.id").click()
        expect(page.get_by_text("1 of 2 jobs failed")).to_be_visible()
        if (more := page.get_by_role("button", name="Show more")).is_visible():
            more.click()
        failure = page.get_by_role("listitem").filter(has_text="Failed:")
        expect(failure).to_contain_text(name)
        expect(failure.locator("*")).to_have_text(["Failed:"])
        photograph(page, "failed")


@pytest.mark.parametrize("data", ["nyc_weather_change", "flights", "spectra"])
def test_an_example_report_is_legible_on_a_wide_and_a_narrow_screen(folder, data):
    shell("cosboost", "run", f"data={data}", "hydra.run.dir=out")
    assert_legible(folder / "out" / "report.html")


def test_long_names_in_capitals_are_legible(folder):
    table, long = make_table(), "<b>WAREHOUSE & MANUFACTURING SITE</b> MEASURED_AT_MIDNIGHT_"
    table["site"] = [f"{long}{row // 6}" for row in range(len(table))]
    table.rename(columns=lambda name: f"{long}{name}").to_csv("table.csv", index=False)
    roles = f"data.targets=['{long}a','{long}b','{long}c']", f"data.group='{long}site'"
    shell("cosboost", "run", "data=table", "data.path=table.csv", *roles, "model.n_estimators=4", "hydra.run.dir=out")
    assert_legible(folder / "out" / "report.html")


def test_a_comparison_of_runs_with_long_names_is_legible(folder):
    swept = "scaler=mean_abs,standard", "weights=uniform,temperature", "model.n_estimators=0,4"
    shell("cosboost", "run", "-m", *swept, "hydra.sweep.dir=out")
    figures = (f"<figure style='margin: 0'>{path.read_text('utf-8')}</figure>" for path in folder.glob("out/*/*.svg"))
    (folder / "page.html").write_text(f"<meta charset=utf-8>{''.join(figures)}", "utf-8")
    assert_legible(folder / "page.html")
