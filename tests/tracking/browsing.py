"""MLflow's pages in a browser. As a program, it checks a search's link from inside a test's own network."""

import shutil
import sys
from contextlib import contextmanager

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
FLAGS += ["--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def browser_page():
    """A page of headless Chromium that can resolve no name."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=PROGRAM, args=FLAGS)
        yield browser.new_page(viewport={"width": 1440, "height": 900})
        browser.close()


def ranked_trials(page):
    """Wait for the view of a search, and return the links of its trials from the top down."""
    page.set_default_timeout(120_000)
    page.locator(".parcoords .dimension").nth(1).wait_for()
    return sorted(page.get_by_role("link").filter(has_text="trial ").all(), key=lambda it: it.bounding_box()["y"])


if __name__ == "__main__":
    with browser_page() as page:
        page.goto(sys.argv[1])
        print(*(link.inner_text() for link in ranked_trials(page)), sep="\n")
