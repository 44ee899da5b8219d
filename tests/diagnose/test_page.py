import pytest

from tests.diagnose.browser import Browser
from tests.diagnose.shop import Shop

INK_ON_PLOTS = """[...document.querySelectorAll('canvas')].filter(canvas => canvas.getContext('2d')
    .getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)).length"""


@pytest.mark.release
@pytest.mark.parametrize("token", [None, "a" * 20])
def test_page_shows_the_diagnosis_and_runs_the_tools(spawn, keep, tmp_path, token):
    shop = Shop(spawn, ADMIN_TOKEN=token, MAX_MEMORY="1M")
    browser = keep(Browser(tmp_path))
    login = f"me:{token}@" if token else ""
    browser.call("Page.navigate", url=f"http://{login}127.0.0.1:{shop.admin_port}/")
    browser.wait_for_text("#findings", "Memory is near its limit.")
    assert browser.evaluate(INK_ON_PLOTS) == 6

    browser.evaluate("document.querySelector('#seconds').value = 2")
    for button, text in [("#tasks", "waiting"), ("#heap", "Snapshot 1 holds"),
                         ("#heap", "since snapshot 1"), ("#flame", "of CPU time"),
                         ("#download", "speedscope")]:
        browser.click(button)
        browser.wait_for_text("#result", text)

    shop.process.stop()
    browser.wait_for_text("#findings", "does not answer")
    assert browser.errors == []
