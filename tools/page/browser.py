"""What the tests and the screenshot share: their options, and the system's Chromium."""

import argparse
import mimetypes
import shutil
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, BrowserContext, Route, sync_playwright

ASSETS = Path(__file__).resolve().parents[2] / "src/web/assets"


def options(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--windrow", required=True, type=lambda path: str(Path(path).resolve()), help="the binary")
    parser.add_argument("--from-source", action="store_true", help="use src/web/assets, in place of the binary's own")
    return parser


def launch(cleanup: ExitStack) -> Browser:
    chromium = shutil.which("chromium")
    if not chromium:
        raise SystemExit("chromium is not installed")
    browser = cleanup.enter_context(sync_playwright()).chromium.launch(executable_path=chromium)
    cleanup.callback(browser.close)
    return browser


def serve_from_source(context: BrowserContext) -> None:
    def serve(route: Route) -> None:
        path = urlsplit(route.request.url).path[1:]
        if path:
            route.fulfill(path=ASSETS / path, content_type=mimetypes.guess_type(path)[0])
        else:
            # The headers stay the service's, and with them its content policy.
            headers = route.fetch().headers
            kept = {key: headers[key] for key in headers.keys() - {"content-length", "content-encoding", "etag"}}
            route.fulfill(body=(ASSETS / "index.html").read_bytes(), headers=kept)

    context.route(lambda url: "/api/" not in url, serve)
