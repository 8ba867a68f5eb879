"""The manual's examples run, and its reference is complete."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, SCENARIOS, command, written

import netemu
from netemu.core.limits import LIMITS
from netemu.scenario import kinds
from netemu.scenario.model import Scenario
from netemu.signals.noise import NOISES

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks(page):
    return re.findall(r"```(console|python|yaml)\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_examples_run(page, shared_ray):
    names = {"__name__": "example"}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "yaml" and "brittany" not in text:
            assert netemu.run(written(text), engine="local", report=False).ok
        for line in text.splitlines() if language == "console" else ():
            outcome = command(*shlex.split(line.removeprefix("$ netemu ")))
            assert outcome.exit_code == 0, outcome.output


def test_the_worked_example_gives_the_figures_in_its_text(public_data):
    shutil.copytree(public_data / "molene", "data", copy_function=shutil.copyfile)
    Path("data").chmod(0o755)
    path = written(blocks(ROOT / "docs/own-data.md")[0][1], "data/brittany.yaml")
    result, counts = netemu.run(path, engine="local"), netemu.check(path)["log"]["total"]
    theta = ", ".join(f"{value:.3f}".replace("-", "−") for value in result.data["estimate"].values[2, 0, 0])
    gap = result.summary["algorithms"]["diffusion-ls"]["gap"]["centralized-ls"]
    for figure in theta, f"{gap:.2g}", *(f"{count:,}" for count in counts.values() if count):
        assert figure in (ROOT / "docs/own-data.md").read_text()


def test_every_kind_key_and_limit_is_in_the_manual():
    models = {"network": Scenario, **kinds.NETWORKS, **kinds.SIGNALS, **kinds.ALGORITHMS, **kinds.FAULTS, **NOISES}
    code = " ".join(re.findall(r"`([^`\n]+)`", MANUAL))
    words = {*models, *(key for model in models.values() for key in model.stated_keys().values())}
    assert {word for word in words if not re.search(rf"\b{word}\b", code)} == set()
    assert all(f"| {limit:,} | {what} |" in MANUAL for what, limit in LIMITS.items())
    assert (SCENARIOS / "median.py").read_text() in MANUAL


def test_links_lead_somewhere():
    for page in *PAGES, ROOT / "CHANGELOG.md":
        for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_bytes().decode(errors="replace").lower()
            anchors = [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in re.findall(r"(?m)^#+ (.*)", text)]
            assert not heading or heading in anchors, f"{page.name} links to {file}#{heading}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\(docs/(.*?)\)", PAGES[0].read_text().split("## Manual")[1])
    assert sorted(listed) == [page.name for page in PAGES[1:]]


@pytest.mark.slow
def test_a_wheel_in_a_new_environment_runs_the_papers_example(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "new"], check=True)
    pip = ["new/bin/pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", ROOT], check=True)
    subprocess.run([*pip, "install", "--constraint", ROOT / "constraints.txt", *tmp_path.glob("*.whl")], check=True)
    subprocess.run(["new/bin/netemu", "init", "paper"], check=True)
    summary = json.loads(subprocess.check_output(["new/bin/netemu", "run", "paper.yaml", "--json"]))
    assert summary["engine"] == "ray"
    assert summary["algorithms"]["distributed-sg"]["mse_max"] == pytest.approx(0.0182, rel=0.05)
    assert Path(summary["folder"], "figures/error.pdf").exists()
