"""The report, in a real browser."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from slopes import INTERVAL, Slope

from sarfocus._monitoring.report import write_report
from sarfocus._monitoring.state import State

NAME = '</script><img src=x onerror="document.title=1"> /*SCRIPT*/ & é'
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("no browser: install chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    profile = f"user-data-dir={tmp_path_factory.mktemp('profile')}"
    for flag in (*FLAGS.split(), profile, "window-size=1300,1100", *["no-sandbox"] * as_root):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as session:
        yield session


def text(browser, selector):
    return browser.find_element("css selector", selector).text


def test_the_report_shows_alarms_age_and_a_points_history_on_a_click(tmp_path, browser):
    slope = Slope(tmp_path, alarm=(6, 900))
    slope.site.points[0] = slope.site.points[0].model_copy(update={"name": NAME})
    for number in range(20):
        slope.scan(number, moved_mm=5 * np.log(1 - number / 23))
    now_s = browser.execute_script("return Date.now() / 1000")
    state = State({}, now_s - 200, series=slope.series, events=slope.events)
    write_report(slope.site, state, tmp_path / "report.html")
    browser.get((tmp_path / "report.html").as_uri())

    assert browser.title == "ALARM: site"
    assert f"{NAME} moves towards the radar" in text(browser, "#conditions")
    assert text(browser, "#named button") == text(browser, "#map .name") == NAME
    assert not browser.find_elements("tag name", "img")
    assert re.fullmatch("Last scan [34] min ago", text(browser, "#age"))
    assert not browser.find_elements("css selector", ".stale")
    assert text(browser, "#chosen").startswith(NAME)
    assert float(re.search(r"failure at (\d+)", text(browser, "#details"))[1]) == pytest.approx(23 * INTERVAL, abs=100)

    points = slope.series.tracker.stable
    in_patch = slope.in_patch(slope.view.places_m(*points.pixels))
    for index, moved_mm in ((np.argmax(in_patch), 5 * np.log(4 / 23)), (np.argmin(in_patch), 0)):
        number = points.records["id"][index]
        browser.find_element("css selector", f'#map [data-id="{number}"]').click()
        assert text(browser, "#chosen").startswith(f"Stable point {number} at")
        assert float(text(browser, "#details").split()[0]) == pytest.approx(moved_mm, abs=0.2)
        assert len(browser.find_elements("css selector", "#history circle")) == 20

    # The choice outlasts the page's own reloading, and the age is the browser's.
    write_report(slope.site, replace(state, arrived_s=now_s - 3 * 86_400), tmp_path / "report.html")
    browser.refresh()
    assert text(browser, "#chosen").startswith(f"Stable point {number} at")
    assert text(browser, "#age.stale") == "Last scan 3 days ago"
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []


def test_the_report_opens_before_there_are_scans_or_points(tmp_path, browser):
    slope = Slope(tmp_path)
    for expected in ("No scan yet", "Last scan"):
        write_report(slope.site, State({}, 0.0, series=slope.series), tmp_path / "report.html")
        browser.get((tmp_path / "report.html").as_uri())
        assert text(browser, "#age").startswith(expected)
        assert browser.get_log("browser") == []
        slope.scan(0)
