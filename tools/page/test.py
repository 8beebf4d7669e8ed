#!/usr/bin/env python3
"""Tests the page in Chromium, against a real broker and service. It needs tools/requirements.txt.

Usage: tools/page/test.py --windrow target/debug/windrow [--pictures FOLDER] [-k PART_OF_A_NAME]
"""

import csv
import json
import re
import sys
import unittest
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, Literal
from urllib.parse import parse_qs, urlencode, urlsplit
from zoneinfo import ZoneInfo

from browser import ASSETS, launch, options, serve_from_source
from plant import DAY, HOUR, Plant, wait_for
from playwright.sync_api import Browser, Locator, Route, expect

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>'
HOSTILE = [MARKUP, "=1+1", "a&id=b#/c?d%", "\u202eright to left", "w" * 200]
COUNTING = '[[aggregate]]\nsubscribe = "site/#"\nsample_mode = "count"\n'
PUMPS = [f"pump {n:02}" for n in range(60)]

# For each column of the plot, how many pixels have a strong colour, and how many only a tint.
INK = """() => {
    const canvas = document.querySelector("canvas"), over = document.querySelector(".u-over");
    const box = [over.offsetLeft, over.offsetTop, over.clientWidth, over.clientHeight];
    const { data, width } = canvas.getContext("2d").getImageData(...box.map((n) => n * devicePixelRatio));
    const columns = Array.from({ length: width }, () => [0, 0]);
    for (let i = 0; i < data.length; i += 4) {
        const rgb = data.subarray(i, i + 3);
        if (Math.max(...rgb) - Math.min(...rgb) > 60) columns[(i / 4) % width][data[i + 3] > 90 ? 0 : 1]++;
    }
    return columns;
}"""

NAMELESS = """() => [...document.querySelectorAll("a, button, input, select, textarea, [tabindex='0'], svg[role]")]
    .filter((e) => !(e.ariaLabel || e.labels?.length || (e.matches("a, button") && e.textContent.trim())))
    .map((e) => e.outerHTML)"""

parser = options(__doc__)
parser.add_argument("--pictures", type=Path, help="a folder for a picture of how each test ends")
arguments, unittest_arguments = parser.parse_known_args()
shared = ExitStack()
site: Plant
chromium: Browser


def setUpModule() -> None:
    global site, chromium
    unittest.addModuleCleanup(shared.close)
    site = Plant(arguments.windrow, shared)
    site.publish("unfinished", name="batch", value=3)
    site.live_a_day()
    for name in HOSTILE + PUMPS:
        site.publish("live", name=name, value=-1.5)
    site.publish("live", name="broken", note=MARKUP)
    chromium = launch(shared)
    site.id("live", PUMPS[-1])
    wait_for("the open episode", lambda: len(site.get("chart", id=site.id("warm", "meat"))["episodes"]) == 2)
    expect.set_options(timeout=15_000)


class Case(unittest.TestCase):
    width, height, is_phone = 1280, 800, False
    scheme: Literal["light", "dark"] = "light"

    def setUp(self) -> None:
        # The browser's zone is none of the aggregates'.
        self.context = chromium.new_context(
            viewport={"width": self.width, "height": self.height},
            device_scale_factor=2 if self.is_phone else 1,
            has_touch=self.is_phone,
            color_scheme=self.scheme,
            locale="en-GB",
            timezone_id="Asia/Tokyo",
            http_credentials={"username": "", "password": "open sesame"},
        )
        self.addCleanup(self.context.close)
        if arguments.from_source:
            serve_from_source(self.context)
        self.page = self.context.new_page()
        self.errors: list[str] = []
        self.requests: list[str] = []
        self.page.on("console", lambda line: self.errors.append(line.text) if line.type == "error" else None)
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.base = site.url
        self.may_fail_to_load = False

    def tearDown(self) -> None:
        if arguments.pictures:
            self.page.screenshot(path=arguments.pictures / f"{self.id().split('.', 1)[1]}.png", full_page=True)
        self.check_layout()
        # A breach of the content policy is an error in the console too.
        self.assertEqual([e for e in self.errors if not (self.may_fail_to_load and "Failed to load" in e)], [])
        self.assertEqual([url for url in self.requests if not url.startswith(self.base)], [])

    def check_layout(self) -> None:
        self.assertLessEqual(self.page.evaluate("() => document.documentElement.scrollWidth"), self.width)
        self.assertEqual(self.page.evaluate(NAMELESS), [])
        self.assertEqual(self.page.locator("main img, main script").count(), 0)
        self.assertNotRegex(self.page.inner_text("body"), r"undefined|NaN|\[object")

    def visit(self, view: str, **query: object) -> None:
        self.page.goto(f"{self.base}#/{view}?{urlencode(query, doseq=True)}")
        expect(self.page.locator("main:not([aria-busy]) h1")).to_be_visible()

    def chart(self, aggregate: str, name: str, **query: object) -> None:
        self.visit("chart", id=site.id(aggregate, name), **query)

    def link(self, name: str) -> Locator:
        return self.page.get_by_role("link", name=name, exact=True)

    def card(self, name: str) -> Locator:
        return self.page.get_by_role("region", name=name, exact=True)

    def query(self) -> dict[str, list[str]]:
        return parse_qs(self.page.evaluate("() => location.hash").partition("?")[2])

    def hours_shown(self) -> float:
        self.page.wait_for_url(re.compile("from="))
        expect(self.page.locator("main:not([aria-busy])")).to_be_attached()
        return (int(self.query()["to"][0]) - int(self.query()["from"][0])) / 1000 / HOUR

    def download(self) -> list[dict[str, str]]:
        with self.page.expect_download() as started:
            self.page.get_by_role("link", name="as CSV").click()
        return list(csv.DictReader(started.value.path().read_text(encoding="utf-8-sig").splitlines()))

    def ink(self, hours_ago: float) -> tuple[int, int]:
        """The strong and the tinted pixels in that column of a day's chart."""
        columns = self.page.evaluate(INK)
        strong, tinted = columns[round(len(columns) * (1 - hours_ago / 24))]
        return strong, tinted

    def run_module(self, module: str, code: str) -> Any:
        return self.page.evaluate(f"async () => {{ const m = await import('./{module}.js'); return {code}; }}")


class Laptop(Case):
    """Each view, which `Phone` goes through again."""

    def test_overview(self) -> None:
        self.visit("")
        expect(self.card("Verdict")).to_contain_text(re.compile("Needs a look.*1 open episode.*1 silent sensor"))
        expect(self.card("Brokers")).to_contain_text(re.compile(f"Connected.*127.0.0.1:{site.port}"))
        expect(self.card("Destinations")).to_contain_text(re.compile("history.*Working"))
        expect(self.card("Open episodes")).to_contain_text(re.compile("meat.*warm · began 1.h"))
        expect(self.card("Rejected messages")).to_contain_text("No value")
        expect(self.card("Rejected messages").locator("pre")).to_contain_text("<script>document.title=1</script>")
        self.card("Silent sensors").get_by_role("link", name="attic").click()
        expect(self.page).to_have_title("attic · Windrow")
        self.page.go_back()
        expect(self.page).to_have_title("Overview · Windrow")

    def test_groups(self) -> None:
        self.visit("groups", aggregate="energy")
        total = site.groups("energy", "press")[0]["latest"]["sum"]
        expect(self.page.get_by_role("row", name="press")).to_contain_text(f"{round(total, 2):g} kWh")
        self.link("temperature").click()
        expect(self.page.locator("tbody a")).to_have_text(["attic", "boiler", "cellar", "freezer", "greenhouse"])
        expect(self.page.get_by_role("row", name="attic")).to_contain_text("silent")
        freezer = self.page.get_by_role("row", name="freezer")
        expect(freezer.locator("strong")).to_have_text(re.compile(r"^-\d\d(\.\d+)?\s°C$"))
        expect(freezer.locator("path")).to_have_attribute("d", re.compile("^M[^L]+(L[^L]+){39}$"))

    def test_search_and_paging(self) -> None:
        self.visit("groups", aggregate="live")
        self.page.get_by_label("Search groups").fill("pump")
        expect(self.page.get_by_text("1–50 of 60 groups")).to_be_visible()
        expect(self.page.get_by_label("Search groups")).to_be_focused()
        self.link("Next").click()
        expect(self.page.locator("tbody a")).to_have_text(PUMPS[50:])
        self.page.reload()
        expect(self.page.locator("tbody a")).to_have_text(PUMPS[50:])
        expect(self.link("Next")).to_be_disabled()
        self.assertEqual([row["name"] for row in self.download()], PUMPS[50:])
        self.page.get_by_label("Search groups").fill("nobody")
        expect(self.page.get_by_text("No group matches “nobody”.")).to_be_visible()

    def test_hostile_names(self) -> None:
        for name in HOSTILE:
            self.visit("groups", aggregate="live", search=name[:20])
            self.check_layout()
            self.page.locator("tbody a").click()
            expect(self.page.locator("h1")).to_have_text(name)
            self.check_layout()
        self.chart("live", "=1+1")
        [row] = self.download()
        self.assertEqual((row["name"], float(row["average"])), ("'=1+1", -1.5))
        self.visit("chart", id=[site.id("live", name) for name in HOSTILE])

    def test_band_and_gap(self) -> None:
        self.chart("temperature", "cellar")
        expect(self.link("Day")).to_have_attribute("aria-current", "true")
        expect(self.card("Chart")).to_contain_text(re.compile("average in °C.*Europe/Stockholm"))
        for hours_ago in [20, 4]:
            self.assertGreater(min(self.ink(hours_ago)), 0)
        self.assertEqual(self.ink(12), (0, 0))
        self.page.get_by_text("As a table").click()
        chart = site.get("chart", id=site.id("temperature", "cellar"))
        end = datetime.fromtimestamp(chart["time"][20] / 1000, ZoneInfo("Europe/Stockholm"))
        row = self.page.locator("tbody tr").filter(has=self.page.locator("th", has_text=f"{end:%Y, %H:%M}"))
        expect(row.locator("td").nth(1)).to_have_text(f"{chart['value'][20]:g}")

    def test_bars(self) -> None:
        self.chart("energy", "press")
        expect(self.card("Chart")).to_contain_text(re.compile("sum in kWh.*UTC-02:30"))
        self.assertGreater(max(self.ink(hours_ago)[0] for hours_ago in [10, 10.5]), 30)
        self.page.get_by_label("Field").select_option("count")
        expect(self.page.get_by_role("application")).to_have_accessible_name(re.compile("^count of press"))
        self.assertEqual(self.query()["field"], ["count"])

    def test_episodes(self) -> None:
        self.chart("warm", "meat", range="24h")
        expect(self.card("Episodes").locator("tbody tr")).to_have_text(
            [re.compile("still open"), re.compile("condition")]
        )
        self.assertGreater(min(self.ink(15)[1], self.ink(1)[1]), 100)
        self.assertEqual(self.ink(7), (0, 0))

    def test_marks(self) -> None:
        for aggregate, name, mark in [("unfinished", "batch", "partial"), ("level", "tank", "stale")]:
            self.visit("groups", aggregate=aggregate)
            self.link(name).click()
            expect(self.card("Chart")).to_contain_text(f"{mark}: ")
            self.page.get_by_text("As a table").click()
            expect(self.page.get_by_role("cell", name=mark).first).to_be_visible()
            self.page.get_by_text("As a table").click()

    def test_comparing(self) -> None:
        self.visit("groups", aggregate="temperature")
        expect(self.link("Compare ticked")).to_be_disabled()
        for name in ["boiler", "cellar"]:
            self.page.get_by_label(f"Compare {name}").check()
        self.link("Compare ticked").click()
        self.page.get_by_label("Compare with").fill("free")
        self.link("Add freezer").click()
        expect(self.page.locator("h1")).to_have_text("boiler, cellar, freezer")
        self.link("Remove boiler").click()
        expect(self.page.locator("h1")).to_have_text("cellar, freezer")
        self.assertEqual({row["name"] for row in self.download()}, {"cellar", "freezer"})

    def test_ranges(self) -> None:
        self.chart("energy", "oven")
        box = self.page.locator(".u-over").bounding_box()
        assert box
        path = [{"x": box["x"] + box["width"] * share, "y": box["y"] + 50} for share in [0.25, 0.5, 0.75]]
        if self.is_phone:
            finger = self.context.new_cdp_session(self.page)
            for kind, points in [("Start", path[:1]), ("Move", path[1:2]), ("Move", path[2:]), ("End", [])]:
                finger.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        else:
            self.page.mouse.move(path[0]["x"], path[0]["y"])
            self.page.mouse.down()
            self.page.mouse.move(path[2]["x"], path[2]["y"], steps=3)
            self.page.mouse.up()
        self.assertAlmostEqual(self.hours_shown(), 12, delta=0.3)
        self.link("Zoom in").click()
        self.assertAlmostEqual(self.hours_shown(), 6, delta=0.3)

        start = datetime.now(timezone(-timedelta(hours=2.5))).replace(second=0, microsecond=0) - timedelta(hours=9)
        self.page.get_by_label("From", exact=True).fill(f"{start:%Y-%m-%dT%H:%M}")
        self.page.get_by_label("To", exact=True).fill(f"{start + timedelta(hours=3):%Y-%m-%dT%H:%M}")
        self.page.get_by_role("button", name="Show").click()
        expect(self.card("Chart")).to_contain_text(f"{start:%Y, %H:%M} to")
        self.assertEqual(self.query()["from"], [f"{start.timestamp() * 1000:.0f}"])
        self.assertEqual(len(self.download()), 3)

        self.chart("energy", "oven", **{"from": 0, "to": DAY * 1000})
        expect(self.page.get_by_text("No results in this range.")).to_be_visible()
        self.link("Week").click()
        expect(self.page.locator("canvas")).to_be_visible()

    def test_workbench(self) -> None:
        self.visit("workbench")
        editor = self.page.get_by_label("Config")
        expect(editor).to_have_value(re.compile("site/temperature"))
        editor.fill('[[aggregate]]\nsubscribe = "site/live"\nsample_intervall = "1s"\n')
        self.page.get_by_role("button", name="Try it").click()
        expect(self.card("Error")).to_contain_text("sample_intervall")
        self.check_layout()
        self.page.get_by_role("button", name="Line 3").click()
        self.page.keyboard.insert_text('sample_mode = "count"\nsample_count = 1\nsample_interval = "1s"')
        self.page.keyboard.press("Control+Enter")
        expect(self.card("Results")).to_contain_text("aggregates/pump 59")
        expect(self.card("Results")).to_contain_text("<script>")
        expect(self.card("Warnings")).to_contain_text("sample_interval")
        expect(self.card("Rejected messages")).to_contain_text("No value")
        expect(self.card("What it does")).to_contain_text("site/live")
        self.link("Overview").click()
        expect(self.card("Verdict")).to_be_visible()
        self.link("Workbench").click()
        expect(editor).to_have_value(re.compile("sample_count = 1\nsample_interval"))


class Phone(Laptop):
    width, height, is_phone = 360, 740, True
    scheme = "dark"


class AtAnyWidth(Case):
    def test_keyboard_alone(self) -> None:
        def tab_to(target: Locator) -> None:
            expect(target).to_be_visible()
            for _ in range(30):
                self.page.keyboard.press("Tab")
                if target.evaluate("(e) => e === document.activeElement"):
                    return self.assertEqual(target.evaluate("(e) => getComputedStyle(e).outlineStyle"), "solid")
            self.fail(f"Tab does not lead to {target}")

        self.visit("")
        for name in ["Groups", "boiler"]:
            tab_to(self.link(name))
            self.page.keyboard.press("Enter")
            expect(self.page.get_by_role("heading", name=name, exact=True)).to_be_focused()
        tab_to(self.page.get_by_role("application"))
        self.page.keyboard.press("End")
        self.page.keyboard.press("ArrowLeft")
        values = site.get("chart", id=site.id("temperature", "boiler"))["value"]
        # A window may have closed since the chart was drawn.
        expect(self.page.locator("[aria-live]")).to_contain_text(re.compile(rf"({values[-2]:g}|{values[-3]:g})\s°C"))

    def test_light_and_dark(self) -> None:
        def colours() -> list[int]:
            style = self.page.evaluate("() => (s => s.color + s.backgroundColor)(getComputedStyle(document.body))")
            return [int(n) for n in re.findall(r"\d+", style)]

        self.chart("temperature", "boiler")
        picture = self.page.evaluate("() => document.querySelector('canvas').toDataURL()")
        self.assertLess(max(colours()[:3]) + 150, min(colours()[3:]))
        self.page.emulate_media(color_scheme="dark")
        self.assertLess(max(colours()[3:]) + 150, min(colours()[:3]))
        wait_for(
            "a redraw", lambda: self.page.evaluate("() => document.querySelector('canvas').toDataURL()") != picture
        )

    def test_updates_keep_the_readers_place(self) -> None:
        self.page.clock.install()
        self.visit("groups", aggregate="live")
        box = self.page.get_by_label("Compare pump 30")
        box.check()
        top = box.evaluate("(e) => e.getBoundingClientRect().top")
        site.publish("live", name="pump 30", value=77)
        site.publish("live", name="a newcomer", value=1)
        site.id("live", "a newcomer")
        self.page.clock.fast_forward(5000)
        expect(self.link("a newcomer")).to_be_attached()
        expect(self.page.get_by_role("row", name="pump 30").locator("strong")).to_have_text("77")
        expect(box).to_be_focused()
        expect(box).to_be_checked()
        self.assertAlmostEqual(box.evaluate("(e) => e.getBoundingClientRect().top"), top, delta=2)

        self.page.evaluate("() => Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
        self.requests.clear()
        self.page.clock.run_for(60_000)
        self.page.wait_for_timeout(200)
        self.assertEqual(self.requests, [])
        with self.page.expect_request("**/api/overview"):
            self.page.evaluate(
                "() => { delete document.hidden; document.dispatchEvent(new Event('visibilitychange')) }"
            )

    def test_a_new_site_with_a_password_and_its_outages(self) -> None:
        plant = Plant(arguments.windrow, self.enterContext(ExitStack()), password="open sesame", aggregates=COUNTING)
        self.base, self.may_fail_to_load = plant.url, True
        plant.publish("live", name="first", value=1)
        wait_for("the sample", lambda: plant.get("overview")["status"]["aggregates"][0]["accepted"])
        self.page.clock.install()
        self.visit("groups")
        expect(self.page.get_by_text("No results yet.")).to_be_visible()
        self.link("All is well").click()
        for text in ["No episode is open.", "No sensor has gone silent.", "No message has been rejected."]:
            expect(self.page.get_by_text(text)).to_be_visible()

        plant.service.kill()
        plant.service.wait()
        self.page.clock.fast_forward(5000)
        expect(self.page.get_by_role("alert")).to_contain_text("The service does not answer. What you see is from")
        expect(self.page.get_by_text("All is well")).to_be_hidden()

        plant.broker.kill()
        plant.start()
        self.page.clock.fast_forward(5000)
        expect(self.card("Verdict")).to_contain_text(re.compile("Not working.*Not connected to the broker"))
        expect(self.card("Brokers")).to_contain_text("Not connected")
        expect(self.page.locator("#notice")).to_be_empty()

    def test_wrong_addresses(self) -> None:
        self.may_fail_to_load = True
        mixed = f"chart?id={site.id('energy', 'oven')}&id={site.id('live', 'pump 01')}"
        for address in ["nowhere", "chart", "chart?id=none", "groups?aggregate=none", mixed]:
            self.visit("")
            self.page.goto(f"{self.base}#/{address}")
            expect(self.page.locator("h1")).to_have_text("Nothing to show")
        self.visit("groups", aggregate="live", search="pump", page=99)
        expect(self.page.locator("tbody a")).to_have_text(PUMPS[50:])

    def test_behind_a_sub_path(self) -> None:
        def proxy(route: Route) -> None:
            path = route.request.url.removeprefix(self.base)
            if arguments.from_source and not path.startswith("api/"):
                route.fulfill(path=ASSETS / (path or "index.html"))
            else:
                route.fulfill(response=route.fetch(url=site.url + path))

        self.base += "plant/one/"
        self.page.route(f"{self.base}**", proxy)
        self.chart("temperature", "boiler")
        expect(self.page.locator("canvas")).to_be_visible()
        href = self.page.get_by_role("link", name="as CSV").evaluate("(e) => e.href")
        self.assertEqual(urlsplit(href).path, "/plant/one/api/export")

    def test_zones(self) -> None:
        def at(text: str) -> float:
            return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000

        def ticks(start: str, end: str, count: int) -> list[str]:
            return list(self.run_module("zone", f"{zone}.ticks({at(start)}, {at(end)}, {count}).map((t) => t.label)"))

        self.visit("")
        zone = "new m.Zone({ zone: 'Europe/Stockholm', offset: 0 })"
        self.assertEqual(ticks("2026-10-24 23:00", "2026-10-25 02:00", 3), ["01:00", "02:00", "02:00", "03:00"])
        self.assertEqual(ticks("2026-03-28 12:00", "2026-03-30 12:00", 2), ["29 Mar", "30 Mar"])
        self.assertEqual(ticks("2025-12-15", "2026-08-01", 3), ["Jan 2026", "Apr 2026", "Jul 2026"])
        for wall, instant in [("2026-10-25 02:30", "2026-10-25 00:30"), ("2026-03-29 12:00", "2026-03-29 10:00")]:
            self.assertEqual(self.run_module("zone", f"{zone}.instant({at(wall)})"), at(instant))
        local = "new m.Zone({ zone: 'local', offset: 19800000 })"
        self.assertEqual(
            self.run_module("zone", f"[{local}.name, {local}.text(0)]"), ["UTC+05:30", "1 Jan 1970, 05:30"]
        )

    def test_what_is_a_gap(self) -> None:
        def joins(ends: list[int], step: int | None, width: int = 0, starts: list[int] | None = None) -> str:
            ones = [1] * len(ends)
            columns = {"time": ends, "start": starts or ends, "value": ones, "low": ones, "high": ones, "marks": ones}
            chart = json.dumps({**columns, "step": step, "width": width})
            return str(self.run_module("series", f"m.toSeries({chart}).points.map((p) => +p.isJoined).join('')"))

        self.visit("")
        self.assertEqual(joins([10, 20, 40, 50], 10), "0101")
        self.assertEqual(joins([60, 120, 240, 480], 60, width=70), "0110")
        self.assertEqual(joins([4, 20, 24], 8, starts=[0, 4, 20]), "011")
        self.assertEqual(joins([1, 3, 4, 7, 40, 42], None), "011101")

    def test_every_file_is_in_the_binary(self) -> None:
        listed = re.findall(r'include_bytes!\("assets/(.+?)"\)', ASSETS.with_suffix(".rs").read_text())
        self.assertCountEqual(listed, [str(file.relative_to(ASSETS)) for file in ASSETS.rglob("*") if file.is_file()])


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *unittest_arguments])
