"""The times that a reader waits for in the browser: headless Chromium, drawing without a graphics card."""

import subprocess
import sys
import time
from contextlib import contextmanager

from browsing import chromium


@contextmanager
def stopwatch(name):
    start = time.perf_counter()
    yield
    print(f"{name:<52}{time.perf_counter() - start:7.2f} s", flush=True)


def painted(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def time_review(bids, out):
    """Opens each session in turn, paints in it, and saves."""
    words = [sys.executable, "-m", "bidsapp", "review", bids, out, "--no-browser", "--port", "0"]
    with chromium() as browser, subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            with stopwatch("review: the server starts"):
                address = server.stdout.readline().split()[-1].decode()
            page = browser.new_page()
            with stopwatch("review: the page and its first visit open"):
                page.goto(address)
                page.wait_for_selector("body[data-open]")
                painted(page)
            name = None
            for _ in range(page.locator("#work-list button").count()):
                if name:
                    with stopwatch("review: the next visit opens"):
                        page.keyboard.press("n")
                        page.wait_for_selector(f"body[data-open]:not([data-open='{name}'])")
                        painted(page)
                name = page.get_attribute("body", "data-open")
                page.keyboard.press("b")
                page.click("#here")
                with stopwatch(f"review: {name} is saved and measured"):
                    page.keyboard.press("Control+s")
                    page.wait_for_selector("#status:text-is('Saved.')")
        finally:
            server.terminate()


def time_page(path, name):
    with chromium() as browser:
        page = browser.new_page()
        with stopwatch(name):
            page.goto(path.as_uri())
            painted(page)
