import shutil

import numpy as np
import pytest
from helpers import SCENARIOS, SMALL, run

import netemu
from netemu.results import replay
from netemu.results.replay import ABSENT, CRASHED, DOWN, LYING, UP

BURSTS = {"kind": "link-failure", "probability": 0.3, "mean_burst": 6}
MOVING = {"kind": "moving", "sensors": 5, "radius": 0.5, "speed": 0.05}
LABELS = ["</script>", "<img src=x>", "<!--<script>", "d"]
SPLIT = {
    **SMALL,
    "network": {"kind": "edges", "edges": [LABELS[:2], LABELS[1:3], LABELS[2:]]},
    "algorithms": ["diffusion-nlms", {"kind": "lms", "name": "</script><b>"}],
    "faults": [{"kind": "partition", "groups": [LABELS[:2]], "start": 10, "stop": 20, "name": "<i>split"}],
}


@pytest.mark.parametrize(
    ("network", "fault"),
    [(SMALL["network"], BURSTS), (MOVING, BURSTS), (MOVING, {"kind": "packet-loss", "probability": 0.3})],
)
def test_the_frames_have_the_links_that_the_first_run_had(monkeypatch, network, fault):
    monkeypatch.setattr(replay, "MOST_FRAMES", 20)
    changes = {"network": network, "faults": [fault], "algorithms": ["diffusion-nlms"], "steps": 60, "runs": 3}
    with netemu.Live({**SMALL, **changes}, engine="local") as live:
        heard = {}
        for step in range(3, 61, 3):
            live.advance(3)
            heard[step] = live.messages().query("run == 0 and exchange == 0")["heard"].to_numpy()
        frames = live.save(report=False).data["replay_link"]
    assert set(np.unique(frames)) == ({UP, DOWN, ABSENT} if network is MOVING else {UP, DOWN})
    np.testing.assert_array_equal(frames.sel(replay_step=list(heard)) == UP, list(heard.values()))


def test_the_colours_are_the_first_runs_however_many_there_are():
    changes = {"algorithms": ["diffusion-nlms", "centralized-ls"]}
    one, many = (run(overrides={**changes, "runs": runs}).data for runs in (1, 40))
    assert many["replay_error"].attrs["of"] == "first run"
    np.testing.assert_array_equal(many["replay_error"], one["mse"])


def test_frames_are_few_and_show_even_a_short_fault():
    faults = [
        {"kind": "crash", "sensors": [1], "start": 1002, "stop": 1003},
        {"kind": "byzantine", "sensors": [2], "offset": 1, "start": 2000},
    ]
    data = run(overrides={"steps": 3000, "faults": faults, "algorithms": ["diffusion-nlms"]}).data
    states, steps = data["replay_sensor"].values, data["replay_step"].values
    assert len(steps) < 210
    assert steps[states[:, 1] == CRASHED].tolist() == [1003]
    np.testing.assert_array_equal(states[:, 2] == LYING, steps > 2000)


def test_bursts_are_followed_only_so_far_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(replay, "FOLLOWED_STEPS", 12)
    result = run(overrides={"faults": [BURSTS]}, report=True)
    assert "It ends at step 12," in (result.folder / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_the_slider_goes_through_a_partition():
    from playwright.sync_api import expect, sync_playwright

    result = run(SPLIT, overrides={"runs": 1})
    report = netemu.redraw(result.folder).resolve()
    tracked = run(SCENARIOS / "tracking.yaml", overrides={"steps": 20, "runs": 1}, report=True).folder.resolve()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 360, "height": 700}, has_touch=True)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", errors.append)
        page.on("pageerror", errors.append)
        page.goto(report.as_uri())
        for step in range(1, 23):
            page.press("#replay-slider", "ArrowRight")
            down = int(10 < step <= 20)
            assert page.get_attribute("#replay-down", "d").count("M") == down
            assert (
                page.inner_text("#replay-status")
                == f"Step {step}. Links down: {down} of 3." + down * " Faults: <i>split."
            )
        assert set(page.locator("#replay-names text").all_text_contents()) == set(LABELS)

        page.select_option("#replay-algorithm", "</script><b>")
        labels, wanted = result.data["sensor"].values, result.data["mse"][1].sel(step=22).values
        page.locator("#replay-sensors path").nth(2).tap()
        for sensor in 2, 3:
            said, _, value = page.inner_text("#replay-values").partition(" has a squared error of ")
            assert (said, float(value[:-1])) == (f"Sensor {labels[sensor]}", pytest.approx(wanted[sensor], rel=0.01))
            page.press("#replay-scene", "ArrowRight")
        page.press("#replay-play", "Enter")
        expect(page.locator("#replay-status")).to_contain_text("Step 30.")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]

        page.goto((tracked / "report.html").as_uri())
        before = page.get_attribute("#replay-target", "d")
        page.press("#replay-slider", "End")
        assert page.get_attribute("#replay-target", "d") not in ("", before)
        assert errors == []

        still = browser.new_page(java_script_enabled=False)
        still.goto(report.as_uri())
        assert (still.is_visible("#replay-play"), still.is_visible("#network")) == (False, True)
