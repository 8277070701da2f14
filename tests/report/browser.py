"""Open a local page in headless Chromium or Firefox."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.report.firefox import launch_firefox

DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 700}

_OFFLINE_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@contextmanager
def launch_browser(name="chromium"):
    """Yield the browser whose executable is `name`, with background networking off."""
    if not (executable := shutil.which(name)):
        pytest.skip(f"needs {name} on PATH")
    if name == "chromium":
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=executable, args=_OFFLINE_FLAGS)
    else:
        with launch_firefox(executable) as browser:
            yield browser


@contextmanager
def open_page(browser, path, viewport=DESKTOP, **options):
    """Yield the page. On exit, assert that it logged no error and requested only the pages beside `path`."""
    errors, urls = [], []
    with browser.new_page(viewport=viewport, **options) as page:
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: urls.append(request.url))
        # BiDi reports neither a request nor an error for a URL that the content security policy blocks.
        page.add_init_script(
            "addEventListener('securitypolicyviolation', (event) => console.error(event.blockedURI))"
        )
        page.goto(path.as_uri())
        yield page
    assert errors == []
    requested_urls = {url.partition("#")[0] for url in urls if not url.startswith(("data:", "blob:"))}
    assert requested_urls <= {file.as_uri() for file in path.parent.glob("*.html")}
