"""The report, in a real Chromium."""

import json
import os
import shutil

import numpy as np
import pytest
import soundfile

from robobss_ros.cli.main import main
from robobss_ros.evaluation.report import page, scoreboard

LABEL = "<img src=x onerror=\"document.title='run'\"> & {{ 7 * 7 }} </title></script>"
OFFLINE = ("background-networking", "component-update", "sync", "quic", "gpu")


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = ["headless", "no-first-run", "mute-audio", "window-size=1300,900"]
    flags += [f"disable-{feature}" for feature in OFFLINE] + ["no-sandbox"] * (os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as opened:
        yield opened


@pytest.fixture(scope="module")
def runs(pair_folder, tmp_path_factory):
    """Two runs of `robobss separate`, with a noise model and motion."""
    folder = tmp_path_factory.mktemp("runs")
    calibration = f"--motion={pair_folder / 'calibration_motion.csv'}"
    main(["train", str(pair_folder / "calibration.wav"), f"-o={folder / 'model.npz'}", calibration])
    options = [f"--array={pair_folder / 'array.yaml'}", f"--motion={pair_folder / 'motion.csv'}"]
    options += [f"--noise-model={folder / 'model.npz'}", "--directions=30,150"]
    for method in ("delay_sum", "gss"):
        output = f"-o={folder / method}"
        main(["separate", str(pair_folder / "mix.wav"), output, f"--method={method}", *options])
    return [folder / "delay_sum", folder / "gss"]


@pytest.fixture
def show(browser, robobss, tmp_path):
    def run(*options):
        assert robobss("report", *options, "-o", tmp_path / "report.html")[0] == 0
        browser.get((tmp_path / "report.html").as_uri())
        browser.execute_script("window.players = [...document.querySelectorAll('.player audio')]")
        wait(browser, "players.every(player => player.readyState > 0)")

    yield run
    assert browser.get_log("browser") == []


def wait(browser, condition):
    from selenium.webdriver.support.wait import WebDriverWait

    WebDriverWait(browser, 20, 0.05).until(lambda _: browser.execute_script(f"return {condition}"))


def each(browser, selector, expression="e.textContent"):
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


def click(browser, element, share):
    """A real click, that far across an element."""
    from selenium.webdriver import ActionChains

    browser.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
    across = round((share - 0.5) * element.size["width"])
    ActionChains(browser, 0).move_to_element_with_offset(element, across, 0).click().perform()


def plays(browser, player, seconds):
    """Wait until that player alone plays, from about there, and the playhead follows."""
    wait(
        browser,
        f"players.every((p, k) => !p.error && !p.seeking && p.paused == (k != {player})) "
        f"&& Math.abs(players[{player}].currentTime - {seconds}) < 0.2"
        "&& Math.abs(document.body.style.getPropertyValue('--played') "
        f"* document.body.dataset.seconds - {seconds}) < 0.2",
    )


def test_runs_stand_side_by_side_with_their_scores(show, browser, robobss, runs, pair_folder):
    reference = "--reference", pair_folder / "dry.wav"
    show(*runs, *reference)
    assert each(browser, "audio", "e.duration") == pytest.approx([5] * 5, abs=0.01)
    assert all(each(browser, "img", "e.naturalWidth > 500"))
    assert each(browser, "[src], [href]", "(e.src || e.href).slice(0, 5)") == ["data:"] * 11
    left, right = each(browser, "article", "e.getBoundingClientRect().toJSON()")
    assert left["top"] == right["top"]
    assert left["right"] < right["left"]
    sdr = json.loads(robobss("evaluate", runs[1], *reference, "--json")[1])["sdr"]
    best = each(browser, "tr:nth-child(2) td.best:last-child", "parseFloat(e.textContent)")
    assert each(browser, "#headline b") == [f"{runs[1]} is best."]
    assert each(browser, "dt") == ["SDR", "SIR", "SAR", "SI-SDR", "SNR", "STOI", "CC"]
    assert best == pytest.approx(sdr, abs=0.051)
    titles = ["SDR of talker 0 (dB)", "SDR of talker 1 (dB)", "Motion", "Motion state"]
    assert each(browser, "#timeline b") == titles
    assert min(each(browser, "path", "e.getBoundingClientRect().width")) > 150
    assert each(browser, ".strip .span")[0] == "still"
    heights = each(browser, "article:first-child path", "e.getBBox().y")
    assert heights == pytest.approx([100 - 30 / 3.6, 100 - 150 / 3.6], abs=0.1)


def test_any_click_seeks_and_switching_keeps_the_instant(show, browser, write_streams, leaky):
    show(write_streams(np.tile(leaky, (3, 1))))
    browser.execute_script("players.forEach(player => player.playbackRate = 0.0625)")
    first, second = browser.find_elements("css selector", ".player .plot")
    for share in (0.96, 0.01, 0.5, 0.9, 0.98, 0.3, 0.99):
        click(browser, first, share)
        plays(browser, 0, 15 * share)
    browser.execute_script("players[0].playbackRate = 1")
    wait(browser, "players[0].ended")
    click(browser, second, 0.6)
    plays(browser, 1, 9)
    browser.execute_script("players[0].playbackRate = 0.0625; players[0].play()")
    plays(browser, 0, 9)
    browser.execute_script("players[1].currentTime = 3")
    wait(browser, "players[0].paused")
    browser.execute_script("players[0].play()")
    plays(browser, 0, 3)


def test_utterances_are_listed_by_person_and_every_lane_seeks(show, browser, talk_run, talk_folder):
    show(talk_run, "--scene", talk_folder, "--start", 3.2)
    assert each(browser, "#headline b")[0].startswith("100% of the turns were heard")
    assert each(browser, "#utterances ol", "e.children.length") == [2, 1]
    assert each(browser, "#utterances small")[0] == "Talker 1: Hey robot!"
    assert "from 200°" in each(browser, "#utterances li")[0]
    assert each(browser, ".strip:first-of-type .span", "e.offsetTop > 0") == [False, False, True]
    browser.execute_script("players.push(document.querySelectorAll('#utterances audio')[2])")
    browser.execute_script("players.forEach(player => player.playbackRate = 0.0625)")
    for lane, share in ((".strip", 0.7), (".chart", 0.2)):
        click(browser, browser.find_element("css selector", f"{lane} .plot"), share)
        plays(browser, 0, 5.8 * share)
    browser.execute_script("players[3].play()")
    wait(browser, "players[0].paused && players[3].currentTime > 0 && players[3].duration > 2.5")
    browser.execute_script("players[1].play()")
    start = float(each(browser, "#utterances audio", "e.dataset.start")[2])
    assert start == pytest.approx(1.7, abs=0.4)
    plays(browser, 1, start)


def test_a_tie_is_no_win_and_a_phone_shows_every_run(show, browser, runs, pair_folder):
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    try:
        show(runs[1], runs[1], "--scene", pair_folder)
        assert each(browser, "#headline b") == ["No run is clearly best."]
        assert not each(browser, ".best")
        assert max(each(browser, "td, th, audio, .plot", "e.getBoundingClientRect().right")) <= 360
        assert not any(each(browser, "html, td, th", "e.scrollWidth > e.clientWidth"))
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_the_headline_names_no_winner_when_scores_disagree():
    loud, clear = ({"stream": [0], "sdr": [s], "stoi": [t]} for s, t in ((12, 0.7), (9, 0.8)))
    verdict, grounds = scoreboard.headline("AB", [loud, clear], [{}, {}])
    assert verdict == "The scores disagree."
    assert "A leads by 3.0 dB of SDR. B leads by 0.10 of STOI." in grounds


def test_inputs_that_changed_since_the_run_are_not_believed(robobss, pair, pair_folder, tmp_path):
    scene, run = shutil.copytree(pair_folder, tmp_path / "scene"), tmp_path / "run"
    mix, motion = scene / "mix.wav", scene / "motion.csv"
    options = "--array", scene / "array.yaml", "--directions", 30, "--motion", motion
    robobss("separate", mix, "-o", run, "--method", "delay_sum", *options)
    report = "report", run, "-o", tmp_path / "report.html", "--end", 1
    mix.touch()
    assert robobss(*report)[::2] == (0, "")
    motion.write_text("time,linear_x\n0,1\n")
    assert "motion.csv has changed" in robobss(*report)[2]
    motion.unlink()
    assert "motion.csv is gone" in robobss(*report)[2]
    soundfile.write(mix, pair.mixture[::-1], pair.rate, "PCM_24")
    for command in (report, ("evaluate", run, "--scene", scene)):
        status, _, messages = robobss(*command)
        assert status == 1
        assert "mix.wav has changed since it was separated" in messages
    assert robobss(*report, "--mixture", pair_folder / "mix.wav")[0] == 0


def test_names_stay_text_and_bare_streams_suffice(show, browser, write_streams, leaky, tmp_path):
    folder = write_streams(leaky, "<b onclick=x>'&amp;")
    (tmp_path / "motion.csv").write_text("time,state\n0,<u>idle\n2,Walk\n")
    show(folder, write_streams(0 * leaky, "silent"), "--motion", tmp_path / "motion.csv")
    assert each(browser, "h3")[0] == str(folder)
    assert len(each(browser, "audio")) == 2
    assert each(browser, "#timeline b") == ["CC (dB)", "Motion state"]
    assert each(browser, ".strip .span") == ["u_idle", "walk"]
    assert each(browser, ".idle") == ["Idle throughout: source_0.wav, source_1.wav."]
    assert not any("source_0" in note for note in each(browser, ".notes li"))
    show(folder, "--label", LABEL)
    assert each(browser, "h3") == [LABEL]
    assert browser.title.endswith(LABEL)
    assert each(browser, "[onerror], [onclick]") == []


def test_what_makes_no_page_is_refused(robobss, write_streams, leaky, tmp_path, monkeypatch):
    long, short, output = (
        write_streams(leaky),
        write_streams(leaky[:9000], "b"),
        tmp_path / "r.html",
    )
    assert "one length" in robobss("report", long, short, "-o", output)[2]
    assert ".html" in robobss("report", long, "-o", long / "source_0.wav")[2]
    monkeypatch.setattr(page, "MAX_SOUND_SECONDS", 9)
    assert "holds 3 s" in robobss("report", long, "-o", output)[2]
    assert not output.exists()
