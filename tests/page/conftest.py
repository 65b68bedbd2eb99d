"""The page, in headless Chromium, against a real server."""

import shutil
import sys

import pytest
from playwright.sync_api import expect, sync_playwright
from tests.choice.shy import write_shy_model
from tests.processes import serving
from tests.samples import EXAMPLE, KEY

from sepnet._cli import main

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def models(tmp_path_factory, lender_folder, router_folder):
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(EXAMPLE, folder / "adult")
    main(["select", str(folder / "adult"), "--max", "parity_gap:0.05", "--save", "fair"])
    shutil.copytree(lender_folder, folder / "lender")
    shutil.copytree(router_folder, folder / "router")
    write_shy_model(folder / "shy")
    return folder


@pytest.fixture(scope="module")
def server(models):
    command = [sys.executable, "-m", "sepnet", "serve", models, "--no-access-log"]
    with serving([*command, "--reload-seconds", 0.2], variables={"SEPNET_API_KEYS": KEY}) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def visit(request, browser, server):
    """Opens a page. Afterwards no error may have been logged, and no other host asked."""
    device = getattr(request, "param", {})
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **device)
    page, faults = context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))

    def visit(path="/", *, prefix="", key=KEY, refusals=()):
        def proxy(route):
            url = route.request.url
            if not url.startswith(f"{server.address}{prefix}/"):
                faults.append(url)
                return route.abort()
            headers = {"authorization": f"Bearer {key}"} if key else {}
            inner = url.replace(server.address + prefix, server.address)
            return route.continue_(url=inner, headers=route.request.headers | headers)

        visit.refusals = refusals
        page.route("**/*", proxy)
        page.goto(server.address + prefix + path)
        return page

    yield visit
    context.close()
    assert [f for f in faults if not any(str(s) in str(f) for s in visit.refusals)] == []
