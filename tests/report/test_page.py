"""The report in a real browser: the mailed file with no network, and the served page."""

import re
import shutil
from itertools import combinations
from urllib.parse import quote, urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.report.names import BLANKS, LONG_IDS, SCRIPT
from tests.support.cli import HOSTILE, Epochal

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH")]
expect.set_options(timeout=30_000)
# Each window's address bar costs a second. Our list replaces Playwright's, so it repeats what matters there.
UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,PreloadTopChromeWebUI"
ONLINE = "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch"
FLAGS = ["--disable-gpu", f"--disable-features={UNUSED},{ONLINE},HttpsUpgrades,PaintHolding"]
WIDE = {"width": 1400, "height": 1000}
BOARD = "leaderboards/valid wer"
both_forms = pytest.mark.parametrize("page", ["mailed", "served"], indirect=True)
served = pytest.mark.parametrize("page", ["served"], indirect=True)


@pytest.fixture(scope="module")
def pages(site):
    """One tab for each form, since loading Plotly costs more than most tests."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)
        yield {form: open_tab(browser, getattr(site, form)) for form in ("mailed", "served")}


def open_tab(browser, url):
    permissions = ["clipboard-read", "clipboard-write"]
    page = browser.new_context(offline=url.startswith("file:"), permissions=permissions).new_page()
    page.faults, own = [], (url, "blob:", "data:")
    page.on(
        "console",
        lambda message: (
            message.type == "error" and "409" not in message.text and page.faults.append(message.text)
        ),
    )
    page.on("pageerror", lambda error: page.faults.append(error))
    page.on("dialog", lambda dialog: (page.faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(own) or page.faults.append(request.url))
    page.goto(url)
    return page


@pytest.fixture
def page(pages, request):
    page = pages[getattr(request, "param", "mailed")]
    page.set_viewport_size(WIDE)
    page.faults.clear()
    # Another test may have refreshed the warehouse, and the page must not catch up in the middle of this one.
    if page.evaluate("async () => (await import('report/source.js')).isOutdated()"):
        page.reload()
    yield page
    assert page.locator("img").count() == 0
    assert page.faults == []


def visit(page, path, **settings):
    settle(page)
    page.evaluate("() => { document.querySelector('main').ariaBusy = true }")
    address = f"{quote(path)}?{urlencode(settings, doseq=True)}"
    page.evaluate(
        "to => location.hash === `#${to}` ? dispatchEvent(new Event('hashchange')) : location.hash = to",
        address,
    )
    settle(page)


def settle(page):
    """Waits until nothing has been loading or drawing for some frames."""
    page.evaluate(
        """async () => {
            for (let calm = 0; calm < 3; ) {
                await new Promise((resolve) => setTimeout(resolve, 20));
                calm = document.querySelector("[aria-busy=true], main noscript") ? 0 : calm + 1;
            }
        }"""
    )


def traces(page, role, chart=0):
    settle(page)
    data = page.locator(".chart").nth(chart).evaluate("c => c.data.map(({x, y, meta}) => ({x, y, ...meta}))")
    return [trace for trace in data if trace["role"] == role]


def table(page, name):
    return page.get_by_role("table", name=name, exact=True)


def row(page, name, text):
    return table(page, name).get_by_role("row").filter(has_text=text)


def x_range(page):
    settle(page)
    return page.locator(".chart").first.evaluate("chart => chart.layout.xaxis.range")


def drag(page, start, end):
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] / 2, steps=2)
    page.mouse.up()
    page.wait_for_function("() => location.hash.includes('zoom=')")
    return x_range(page)


@served
def test_the_view_survives_ticking_going_back_and_being_sent(page):
    visit(page, BOARD)
    names = table(page, "Ranking").get_by_role("link")
    expect(names.first).to_have_text("asr/long")
    expect(page).to_have_title("valid wer · Epochal")
    page.get_by_role("button", name="Untick all").click()
    page.get_by_label("Search Ranking").fill("ASR/")
    for _ in range(2):
        page.get_by_role("button", name="Best").click()
    page.get_by_label("Plot asr/long").first.check()
    page.get_by_label("Add a curve").select_option("train loss")
    page.get_by_label("Log scale").check()
    settle(page)
    zoom = drag(page, 0.2, 0.6)
    page.get_by_label("Plot asr/short").first.check()

    def assert_same_view():
        expect(names).to_have_text(["asr/short", "asr/long"])
        expect(page.locator("h3")).to_have_text(["valid wer", "train loss"])
        assert x_range(page) == pytest.approx(zoom)
        assert [trace["name"] for trace in traces(page, "raw", 1)] == ["asr/long", "asr/short"]
        assert page.locator(".chart").first.evaluate("chart => chart.layout.yaxis.type") == "log"

    assert_same_view()
    names.first.click()
    expect(page).to_have_title("asr/short · Epochal")
    page.go_back()
    assert_same_view()
    page.reload()
    assert_same_view()
    page.get_by_role("button", name="Reset zoom").click()
    assert x_range(page)[1] >= 400


def test_a_board_shows_its_own_curve_or_says_which_it_shows(page):
    visit(page, "leaderboards/valid map50", run=["wide", "asr/long"])
    assert [trace["y"] for trace in traces(page, "raw")] == [[0.25, 0.25]]
    expect(page.locator("figure")).to_contain_text("No valid map50 in asr/long.")
    visit(page, "leaderboards/test wer [ctc_greedy_search]")
    expect(page.locator("main")).to_contain_text(
        "curve of test wer [ctc_greedy_search], so this is valid loss"
    )


@both_forms
def test_only_the_server_has_every_curve(page):
    visit(page, "runs", run="wide", curve="train zeta")
    if page.url.startswith("file:"):
        expect(page.locator("figure")).to_contain_text("Left out of this file: wide")
        expect(page.locator("figure code")).to_have_text("epochal report --serve")
    else:
        assert traces(page, "raw")[0]["y"] == [1, 1]


def test_a_file_says_which_runs_it_only_lists(page):
    note = "leaves out the curves and details of zz_left_out; epochal report --serve has them."
    expect(page.locator("#made")).to_contain_text("with curves of 18 runs")
    for path in ("runs", "compare", "run/zz_left_out"):
        visit(page, path, run=["zz_left_out", "asr/short"])
        expect(page.locator(".caveat").first).to_contain_text(note)
        expect(page.locator("main")).not_to_contain_text(re.compile("No train loss in|No checkpoint is"))


def test_an_axis_that_few_points_have_is_not_chosen_and_gets_a_note(page):
    visit(page, "runs", run="one_step", curve="valid loss")
    assert traces(page, "raw")[0]["y"] == [8, 7, 6, 5]
    expect(page.locator(".key li:visible")).to_have_text([re.compile("selected"), re.compile("Drag to zoom")])
    page.locator(".switch").get_by_text("Step").click()
    expect(page.locator("figure")).to_contain_text("Only partly logged on this axis: one_step.")


def test_long_ids_are_shortened_and_stay_apart(page):
    visit(page, BOARD, run=LONG_IDS)
    names = page.locator(".legend li").all_inner_texts()
    assert len(set(names)) == 4 and max(map(len, names)) < 45 < min(map(len, LONG_IDS))
    assert page.locator(".nsewdrag").first.bounding_box()["width"] > 900


def test_each_page_starts_with_what_tells_most(page):
    visit(page, "runs")
    assert [trace["name"] for trace in traces(page, "raw")] == ["conformer/large", "conformer/base"]
    expect(table(page, "Runs").get_by_role("link").first).to_have_text("conformer/large")
    visit(page, "sweep")
    expect(page.get_by_label("Sweep", exact=True)).to_have_value("sweep, by valid wer")
    expect(page.locator(".caveat")).to_have_count(0)
    page.get_by_label("Sweep", exact=True).select_option("logs, by valid wer")
    expect(page.locator(".caveat")).to_contain_text("evaluation sets are not known to be the same")
    visit(page, "run/broken")
    expect(page.locator("h3")).to_have_text(["loss", "speed", "at_first"])
    visit(page, "compare", run=["asr/long", "wide"], curve="")
    expect(page.locator("main")).to_contain_text("Nothing to compare.")


def test_a_long_name_wraps_between_its_words(page):
    visit(page, "runs", run="")
    lines = page.get_by_role("link", name=LONG_IDS[0]).evaluate(
        """link => [...link.childNodes].filter((node) => node.data).map((word) => {
            const range = new Range();
            range.selectNode(word);
            return [...range.getClientRects()].map(({top}) => top);
        })"""
    )
    assert {len(tops) for tops in lines} == {1} and lines[0] != lines[-1]


def test_twenty_colours_stay_apart(page):
    palette = page.evaluate("async () => (await import('report/ticks.js')).PALETTE")
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in palette]) / 255
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    to_xyz = np.array([[0.4339, 0.3762, 0.1899], [0.2126, 0.7152, 0.0722], [0.0177, 0.1095, 0.8728]])
    x, y, z = np.cbrt(to_xyz @ linear.T)
    lab = np.column_stack([116 * y, 500 * (x - y), 200 * (y - z)])
    # In CIELAB, 2 is just noticeable.
    assert len(lab) == 20 and min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > 20


@both_forms
def test_a_run_shows_its_test_scores_its_restart_and_its_own_epochs(page):
    visit(page, "run/conformer/large", metric="loss", charts=1, axis="step")
    expect(row(page, "Scores", "test wer [attention_rescoring]")).to_contain_text(re.compile("17.84.*1 of 2"))
    expect(table(page, "Restarts")).to_contain_text("steps 15,700 to 16,300")
    assert traces(page, "abandoned")[0]["x"] == list(range(15_700, 16_301, 100))
    assert traces(page, "restart")[0]["x"] == [15_601]
    page.locator(".switch").get_by_text("Epoch").click()
    assert traces(page, "selected")[0]["x"] == [13]
    page.locator(".subplot.xy .trace:last-child .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text("step 16,801, epoch 13")


@both_forms
def test_the_ranking_copies_exact_paths_and_names_what_to_ship(page, site):
    visit(page, BOARD, run="")
    page.bring_to_front()
    blanks = row(page, "Ranking", "two blanks")
    blanks.get_by_role("button", name="Copy").click()
    expect(blanks.locator(".done")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == str(site.logs / BLANKS / "checkpoint-200")
    assert blanks.get_by_role("link").inner_text() == BLANKS
    expect(blanks.locator("+ tr")).to_have_text("Caveat: the evaluation sets are not known to be the same.")
    unsaved = row(page, "Ranking", "asr/long")
    expect(unsaved).to_contain_text("No weights of this evaluation are on disk.ship checkpoint-400 wer 25")


@served
def test_a_bad_link_gets_a_message(page):
    for address, words in {
        "leaderboards/valid%20w": "no board named “valid w”",
        "leaderboards/valid%2": "damaged or was cut short",
        "run/asr%2Flo": "no run named “asr/lo”",
        "leaderb": "damaged or was cut short",
        "runs?run=asr%2Fl": "runs that are not here: asr/l",
        "sweep?sweep=x": "no sweep named",
    }.items():
        page.evaluate("address => { location.hash = address }", address)
        expect(page.locator("main")).to_contain_text(words)


def test_tables_search_what_they_show_sort_by_meaning_and_filter(page):
    visit(page, "runs", run="")
    names = table(page, "Runs").get_by_role("link")
    for text in ("41,679", "41679"):
        page.get_by_label("Search Runs").fill(text)
        expect(names).to_have_text(["spiky"])
        expect(page.locator("h2").last).to_contain_text("1 of 19 rows found")
    page.get_by_label("Search Runs").fill("")
    page.get_by_label("Tag", exact=True).select_option("paper")
    expect(names).to_have_text(["asr/long", "asr/short"])
    page.get_by_label("Parameter", exact=True).select_option("learning_rate")
    page.get_by_label("Parameter's value").select_option("0.0003")
    expect(names).to_have_text(["asr/short"])
    visit(page, "runs", run="", status="crashed")
    expect(page.locator("main")).to_contain_text("Filtered to 0 of 19")

    visit(page, "findings", **{"findings.sort": "severity"})
    severities = table(page, "Findings").locator(".badge").all_inner_texts()
    assert list(dict.fromkeys(severities)) == ["error", "warning", "info"]
    visit(page, "run/seeds/base_seed1", metric="none")
    expect(page.locator(".selected")).to_contain_text("unknown no saved weights are known")


def test_a_thinned_curve_keeps_its_spike_and_is_smoothed_by_all_its_points(page):
    visit(page, "runs", run="spiky", smoothing=0.9)
    (line,), (smooth,), (crosses,) = (traces(page, role) for role in ("raw", "smooth", "broken"))
    assert len(line["x"]) < 1_100
    assert (line["x"][0], line["x"][-1], line["y"][line["x"].index(7_777)]) == (1, 41_679, 75)
    assert crosses["x"] == [12_345] and crosses["text"][0].startswith("Infinity")
    # The spike adds 0.9 to the mean of its stretch. Among the kept extremes alone it would weigh far more.
    assert max(filter(None, smooth["y"])) < 1.8 and smooth["y"][-1] == pytest.approx(1.5, abs=0.01)


def test_seeds_become_a_mean_and_a_band_and_show_what_they_share(page):
    visit(page, BOARD, run="", bands=1)
    page.get_by_label("Plot group seeds/base").check()
    (mean,), (band,) = traces(page, "mean"), traces(page, "band")
    assert (mean["x"], mean["y"], band["y"]) == ([100, 200], [60, 52], [60, 54, 50, 60])
    colours = "boxes => boxes.map((box) => box.style.accentColor)"
    assert len(set(page.locator(".tick:checked").evaluate_all(colours))) == 1
    group = row(page, "Groups of seeds", "71.5")
    group.locator("summary").click()
    expect(group.get_by_role("link")).to_have_text(LONG_IDS[:2])
    expect(group).to_contain_text("They differ in seed.")
    expect(group).to_contain_text("optim = sgd")


@both_forms
def test_compare_the_table_and_the_sweep_agree_with_the_warehouse(page, site):
    visit(page, BOARD, run=["asr/long", "asr/short"])
    page.get_by_role("link", name="Compare ticked").click()
    differing = table(page, "Parameters that differ")
    expect(differing).to_contain_text("learning_rate0.00010.0003")
    expect(differing).not_to_contain_text("optim")
    expect(row(page, "Results", "valid wer").locator("mark")).to_have_text("20")

    visit(page, "compare", run=["conformer/base", "conformer/large"], curve="")
    pairs = site.epochal.rows(
        "sql",
        "from decoding_pairs where run_id = 'conformer/large' and variant = other_variant",
    )
    shown = table(page, "Paired differences").locator("td.strong").all_inner_texts()
    assert pairs and sorted(map(float, shown)) == pytest.approx(
        sorted(p["difference"] for p in pairs), abs=1e-3
    )

    visit(page, "table")
    expect(row(page, "Results", "conformer/large")).to_contain_text("17.84")
    page.get_by_label("Groups of seeds").check()
    expect(row(page, "Results", "seeds/base (3 runs)")).to_contain_text("52 ± 2")
    visit(page, "sweep", sweep="sweep, by valid wer")
    expect(row(page, "Values", "71.5")).to_contain_text("learning_rate0.1")


@both_forms
def test_users_text_stays_text(page):
    name = f"odd/{HOSTILE}"
    visit(page, BOARD, run=name)
    expect(page.locator(".legend")).to_have_text(name)
    page.locator(".subplot.xy .trace:last-child .point").first.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(name)
    page.get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_contain_text(name)
    visit(page, "compare", run=[name, "spiky", LONG_IDS[0]], curve="")
    expect(row(page, "Results", "valid wer")).to_contain_text(f"{name}, spiky: the evaluation sets are not")
    expect(table(page, "Parameters that differ")).to_contain_text(SCRIPT)
    visit(page, "rejected")
    expect(table(page, "Rejected records")).to_contain_text(SCRIPT)


def test_nothing_is_cut_off_on_a_phone_and_dark_mode_is_dark(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    rightmost = "all => Math.max(...all.map((element) => element.getBoundingClientRect().right))"
    for path in ("runs", f"run/{LONG_IDS[0]}", "compare", "table", "sweep", "findings", "rejected", BOARD):
        visit(page, path, run=LONG_IDS[:2], charts=1)
        assert page.locator("td, .card, .toolbar > *").evaluate_all(rightmost) <= 390, path
    expect(page.locator(".card").first).to_have_css("background-color", "rgb(22, 29, 42)")
    assert page.locator(".chart").first.evaluate("chart => chart.layout.plot_bgcolor") == "#161d2a"
    page.emulate_media(color_scheme="light")


def test_the_keyboard_reaches_a_run_and_reads_its_points(page):
    visit(page, BOARD, run="asr/long")
    # Tab then starts from the top, as on a page that was just opened.
    page.locator("body").evaluate(
        "body => { body.tabIndex = -1; body.focus(); body.removeAttribute('tabindex') }"
    )
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_label("Plot asr/long").first).to_be_focused()
    assert page.locator("aside a[tabindex='0']").count() == 1
    page.get_by_label("Chart of valid wer").focus()
    for key in ("ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".readout")).to_have_text("asr/long: 30 at step 200, epoch 2")
    page.keyboard.press("+")
    low, high = x_range(page)
    assert 100 < low < 200 < high < 300


@served
def test_a_zoom_gets_finer_points_and_outlives_a_refresh(page, site):
    visit(page, "runs", run="spiky", **{"runs.search": "s"})
    low, high = drag(page, 0.5, 0.515)
    steps = traces(page, "raw")[0]["x"]
    assert steps == list(range(steps[0], steps[-1] + 1)) and steps[0] < low < high < steps[-1]
    page.get_by_label("Search Runs").focus()
    page.evaluate("scrollTo(0, 120)")
    (site.logs / "fresh").mkdir()
    (site.logs / "fresh/log.jsonl").write_text('{"step": 1, "loss": 3}\n{"step": 2, "loss": 1}\n')
    site.refresh()
    expect(table(page, "Runs")).to_contain_text("fresh")
    assert (x_range(page), traces(page, "raw")[0]["x"]) == (pytest.approx([low, high]), steps)
    expect(page.get_by_label("Search Runs")).to_be_focused()
    assert page.evaluate("scrollY") == 120


def test_a_warehouse_with_no_runs_gives_an_empty_report(page, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "pipeline.report.page.plotly_script", str
    )  # It is slow to load, and nothing is drawn.
    (tmp_path / "logs").mkdir()
    epochal = Epochal(tmp_path / "experiments.duckdb")
    epochal("ingest", tmp_path / "logs")
    epochal("report", "--output", tmp_path / "report.html")
    empty = open_tab(page.context.browser, (tmp_path / "report.html").as_uri())
    expect(empty.locator("main")).to_contain_text("None.")
    for tab, words in {
        "Leaderboards": "No run has",
        "Table": "No such run",
        "Sweeps": "No parameter",
    }.items():
        empty.get_by_role("link", name=tab).click()
        expect(empty.locator("main")).to_contain_text(words)
    assert empty.faults == []
