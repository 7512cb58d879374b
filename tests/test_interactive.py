"""The report in a real browser, and ktjit in a real Jupyter kernel: `make test-interactive`."""

import shutil
import time

import pytest

from support import environment
from test_report import HOSTILE, HOSTILE_PROGRAM, SHOP, reported

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield browser.new_page(offline=True)
        browser.close()


def test_the_page_can_be_browsed(page, tmp_path):
    reported(SHOP, tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    assert page.get_by_text("most of the time is in re, where ktjit cannot help").is_visible()

    line = page.locator("tr", has_text="total += price")
    assert not line.is_visible()
    page.locator("summary", has=page.locator(".name", has_text="add_up")).click()
    assert line.get_by_text("total is sometimes int and sometimes Decimal").is_visible()

    edge = page.locator(".node li", has=page.get_by_text("__main__.LIMIT", exact=True))
    assert not edge.is_visible()
    page.locator("summary", has_text="module __main__").click()
    assert edge.get_by_text("changes").is_visible()

    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_page_runs_and_fetches_nothing(page, tmp_path):
    reported(HOSTILE_PROGRAM, tmp_path / "r.html", args=[HOSTILE])
    events = []
    for name in "request", "dialog", "console":
        page.on(name, lambda _, name=name: events.append(name))
    page.goto((tmp_path / "r.html").as_uri())
    assert HOSTILE in page.locator(".name").all_text_contents()
    assert page.get_by_text('"<script>alert(1)</script>"').is_visible()
    assert (page.locator("img, script").count(), events) == (0, ["request"])


@pytest.fixture
def kernel(tmp_path):
    from jupyter_client import KernelManager

    manager = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    manager.start_kernel(env=environment(None, {"IPYTHONDIR": tmp_path}))
    client = manager.client()
    client.start_channels()
    client.wait_for_ready(timeout=60)
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def cell(client, source):
    """Returns the forms of the cell's value, by their media types."""
    shown = {}
    reply = client.execute_interactive(
        source,
        timeout=60,
        output_hook=lambda message: shown.update(message["content"].get("data", {})),
    )
    assert reply["content"]["status"] == "ok", reply["content"]
    return shown


def test_a_notebook_shows_redefines_and_interrupts(kernel, page, tmp_path):
    manager, client = kernel
    cell(client, "import ktjit\ndef step(x):\n    return 1")
    cell(
        client,
        "def walk(n):\n    t = 0\n    for i in range(n):\n        t += step(i)\n    return t",
    )
    assert cell(client, "walk(10_000)")["text/plain"] == "10000"
    cell(client, "def step(x):\n    return 2")
    assert cell(client, "walk(10_000)")["text/plain"] == "20000"

    explanation = cell(client, "ktjit.explain(walk)")
    assert "`step` was rebound at" in explanation["text/plain"]
    tree = cell(client, "ktjit.tree(step)")
    assert tree["text/plain"].startswith("function step\n")
    page.set_content(explanation["text/html"] + tree["text/html"])
    for text in "t += step(i)", "compiled from here", "step was rebound at", "needed by walk":
        assert page.get_by_text(text).first.is_visible(), text

    started = tmp_path / "started"
    request = client.execute(
        f"open({str(started)!r}, 'w').close(); walk(10 ** 15)", stop_on_error=False
    )
    for _ in range(300):
        time.sleep(0.2)
        if started.exists():
            break
    time.sleep(0.2)
    manager.interrupt_kernel()
    reply = client.get_shell_msg(timeout=60)
    assert reply["parent_header"]["msg_id"] == request
    assert reply["content"]["ename"] == "KeyboardInterrupt"
    assert cell(client, "walk(5), bool(ktjit.versions(walk))")["text/plain"] == "(10, True)"
