#!/usr/bin/env python3
"""Makes docs/page.png from a real run on simulated sensors. It needs mosquitto, chromium and tools/requirements.txt.

Usage: tools/page/screenshot.py --windrow target/release/windrow docs/page.png
"""

import io
from contextlib import ExitStack
from urllib.parse import urlencode

from browser import launch, options, serve_from_source
from PIL import Image, ImageOps
from plant import AGGREGATES, TEMPERATURES, Plant
from playwright.sync_api import expect

LAPTOP, PHONE, HEIGHT, MARGIN, SCALE = 900, 390, 640, 24, 1.5


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("picture")
    arguments = parser.parse_args()
    with ExitStack() as cleanup:
        plant = Plant(arguments.windrow, cleanup, "\n\n".join(AGGREGATES.split("\n\n")[:3]))
        plant.live_a_day()
        browser = launch(cleanup)
        ids = {name: plant.id("temperature", name) for name in TEMPERATURES}
        chart = "chart?" + urlencode({"id": [ids["greenhouse"], ids["cellar"]]}, doseq=True)
        shots = []
        for view, width, ready in [(chart, LAPTOP, "canvas"), ("groups?aggregate=temperature", PHONE, ".groups")]:
            context = browser.new_context(
                viewport={"width": width, "height": HEIGHT},
                device_scale_factor=SCALE,
                color_scheme="dark" if width == PHONE else "light",
                locale="en-GB",
            )
            if arguments.from_source:
                serve_from_source(context)
            page = context.new_page()
            page.goto(f"{plant.url}#/{view}")
            expect(page.locator(ready)).to_be_visible()
            shots.append(ImageOps.expand(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), 1, "#858f8b"))
    left, right = shots
    picture = Image.new("RGB", (left.width + MARGIN + right.width, left.height), "white")
    picture.paste(left)
    picture.paste(right, (left.width + MARGIN, 0))
    # A palette makes the file much smaller. The quicker methods lose the faint lines.
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1).save(arguments.picture, optimize=True)


if __name__ == "__main__":
    main()
