"""A sweep as someone sees it in MLflow's UI. SCREENSHOT=FILE keeps a picture of the comparison."""

import os
import re
import shutil
import subprocess

from playwright.sync_api import expect, sync_playwright
from support import free_port, logged_runs, shell, started

NO_CALLS_HOME = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


def test_select_compare_and_open_artifacts(folder):
    shell("cosboost", "run", "-m", "scaler=mean_abs,standard,none", "weights=uniform,wind")
    runs = {run.info.run_name: run.info for run in logged_runs()}
    url, chosen = f"http://127.0.0.1:{(port := free_port())}", runs["scaler=standard weights=wind"]
    server = started("cosboost", "ui", "--port", port, ready=f"{url}/health", stdout=subprocess.PIPE, text=True)
    with server as ui, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=NO_CALLS_HOME)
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
        assert report.locator("#baselines img").evaluate("image => image.naturalWidth") > 0
