"""Headless Chromium."""

import io
import shutil
from contextlib import contextmanager

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--enable-unsafe-swiftshader",
]


@contextmanager
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def watched_page(context):
    """Fails the test if the page logs an error, asks for anything outside itself, or runs a user's text."""
    page, faults = context.new_page(), []
    page.set_default_timeout(90_000)

    def note_request(request):
        own = page.url.partition("/out/")[0].partition("#")[0] if page.url.startswith("http://127.0.0.1") else "data:"
        if not request.is_navigation_request() and not request.url.startswith(("data:", "blob:", own)):
            faults.append(request.url)

    def note_message(message):
        # A refusal by the server is logged too, and the tests look at what the page makes of it.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", note_message)
    page.on("request", note_request)
    yield page
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert page.title() != "run"
    assert faults == []


def save_marks(page, folder):
    with page.expect_download() as download:
        page.click("#save-review")
    download.value.save_as(saved := folder / download.value.suggested_filename)
    return saved


def screen_of(page, selector):
    """The (height, width, 3) pixels of an element, once what it has asked for is drawn."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    picture = PIL.Image.open(io.BytesIO(page.locator(selector).screenshot()))
    return np.asarray(picture.convert("RGB"), int)
