"""Headless Chromium and Firefox, and a reader's view of the explorer in them."""

import os
import shutil

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage"
)
PHONE, PROJECTOR = (390, 664), (1366, 768)
# WebDriver's key codes
LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"
HOME, END, ENTER = "\ue011", "\ue010", "\ue007"


def start(name):
    """A WebDriver. It is given both programs, so that Selenium looks for none."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="needs selenium")
    program = shutil.which(name) or shutil.which(f"{name}-esr")
    driver = shutil.which({"chromium": "chromedriver", "firefox": "geckodriver"}[name])
    if not (program and driver):
        pytest.skip(f"needs {name} and its driver on PATH")
    options = webdriver.ChromeOptions() if name == "chromium" else webdriver.FirefoxOptions()
    options.binary_location = program
    if name == "firefox":
        options.add_argument("--headless")
        options.set_preference("network.dns.disabled", True)  # the pages are files
        return webdriver.Firefox(options, webdriver.FirefoxService(driver))
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*FLAGS.split(), *["--no-sandbox"] * is_root]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


class Page:
    """A saved page at some size. It is in a frame, as no window can be as narrow as a phone."""

    def __init__(self, browser, path, size=PROJECTOR):
        self.browser = browser
        holder = path.with_name(f"{path.stem}-holder.html")
        frame = f'<iframe src="{path.name}" style="border:0" width={size[0]} height={size[1]}>'
        holder.write_text(f'<body style="margin:0">{frame}</iframe>', "utf-8")
        browser.set_window_size(1500, 1000)
        browser.get(holder.as_uri())
        browser.switch_to.frame(0)
        self.wait()

    def wait(self, until="document.body?.dataset.ready"):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.browser, 60, 0.02).until(lambda _: self.run(f"return {until}"))
        self.run("focus(); window.errors = []; onerror = (words) => window.errors.push(words)")

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0)

    def press(self, keys):
        self.actions().send_keys(keys).perform()
        assert self.run("return window.errors") == []

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def click(self, selector):
        self.find(selector).click()
        assert self.run("return window.errors") == []

    def button(self, words):
        self.browser.find_element("xpath", f'//button[starts-with(., "{words}")]').click()
        assert self.run("return window.errors") == []

    def all(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.run(script, selector)

    def text(self, selector):
        return "\n".join(self.all(selector))

    def visible(self):
        """The words in the graph that can be seen."""
        hidden = "e.closest('.away') || getComputedStyle(e).visibility == 'hidden'"
        return [w for w in self.all("#stage text", f"{hidden} ? '' : e.textContent.trim()") if w]

    def box(self, selector):
        return self.all(selector, "e.getBoundingClientRect().toJSON()")[0]

    def touch(self, *fingers):
        """Each finger is a list of points, which it touches in turn."""
        from selenium.webdriver.common.actions.action_builder import ActionBuilder

        builder = ActionBuilder(self.browser)
        for number, points in enumerate(fingers):
            finger = builder.add_pointer_input("touch", f"finger{number}")
            for place, (x, y) in enumerate(points):
                finger.create_pointer_move(0, x=round(x), y=round(y), origin="viewport")
                if place == 0:
                    finger.create_pointer_down(button=0)
            finger.create_pointer_up(0)
        builder.perform()
