"""A sweep in MLflow's UI, and reports, as someone sees them. SCREENSHOT=FILE keeps a picture of the comparison."""

import os
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright
from support import free_port, logged_runs, make_table, shell, started

NO_CALLS_HOME = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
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


def test_select_compare_and_open_artifacts(folder):
    shell("cosboost", "run", "-m", "scaler=mean_abs,standard,none", "weights=uniform,wind")
    runs = {run.info.run_name: run.info for run in logged_runs()}
    url, chosen = f"http://127.0.0.1:{(port := free_port())}", runs["scaler=standard weights=wind"]
    server = started("cosboost", "ui", "--port", port, ready=f"{url}/health", stdout=subprocess.PIPE, text=True)
    with server as ui, sync_playwright() as playwright:
        browser = launch(playwright)
        page = browser.new_page(viewport={"width": 1400, "height": 860})
        page.route(
            lambda address: address.startswith("http") and not address.startswith(url), lambda route: route.abort()
        )
        expect.set_options(timeout=30_000)
        page.set_default_timeout(30_000)

        page.goto(re.search(r"http\S+", ui.stdout.readline())[0])
        page.locator("[data-component-id='mlflow.assistant.chat_panel.close']").click()
        expect(page.get_by_text("sweep scaler × weights")).to_be_visible()
        page.locator("[role=row]", has_text="sweep scaler").locator("button:visible").first.click()
        expect(page.get_by_text(chosen.run_name)).to_be_visible()
        for name in (name for name in runs if name.startswith("scaler=")):
            page.locator("[role=row]", has_text=name).get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text(re.compile("Comparing 6 Runs"))).to_be_visible()
        plot = page.get_by_role("tabpanel", name="Parallel Coordinates Plot")
        plot.get_by_role("combobox").last.press("Backspace")
        plot.get_by_role("combobox").last.fill("valid_reference_cosine")
        plot.get_by_role("combobox").last.press("Enter")
        page.get_by_role("heading", name="Comparing").click()
        best = max(run.data.metrics.get("valid_reference_cosine", 0) for run in logged_runs())
        expect(plot.get_by_text(f"{best:.5f}")).to_be_visible()
        if path := os.environ.get("SCREENSHOT"):
            page.screenshot(path=path, animations="disabled")

        page.goto(f"{url}/#/experiments/{chosen.experiment_id}/runs/{chosen.run_id}/artifacts")
        page.get_by_text("scaler.json", exact=True).click()
        expect(page.get_by_text('"standard"')).to_be_visible()
        page.get_by_text("report.html", exact=True).click()
        report = page.frame_locator("iframe")
        expect(report.get_by_role("heading", name="The model beats the constant")).to_be_visible()
        expect(report.locator("#baselines").get_by_text("Model against baselines")).to_be_visible()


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
