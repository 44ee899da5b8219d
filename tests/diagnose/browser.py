"""Headless Chromium, driven through its debugging protocol on a pair of pipes."""

import json
import os
from base64 import b64decode

from tests.support.process import Process
from tests.support.wait import wait_until

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe",
         "--disable-background-networking", "--disable-component-update",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    def __init__(self, folder):
        (their_in, commands), (answers, their_out) = os.pipe(), os.pipe()
        self._process = Process(
            "bash", "-c", f'exec chromium "$@" 3<&{their_in} 4>&{their_out}', "chromium", *FLAGS,
            f"--user-data-dir={folder}", pass_fds=[their_in, their_out], env={"HOME": folder})
        os.close(their_in)
        os.close(their_out)
        self._commands, self._answers = open(commands, "wb", 0), open(answers, "rb")
        self._session = {}
        self.errors = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Runtime.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._commands.close()
        self._answers.close()

    def call(self, method, **params):
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        while True:
            message = json.loads(bytes(iter(lambda: ord(self._answers.read(1)), 0)))
            if message.get("method") == "Runtime.exceptionThrown":
                self.errors.append(message["params"])
            if "id" in message:
                return message["result"]

    def evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script)["result"].get("value")

    def wait_for_text(self, selector, text):
        script = f"document.querySelector({selector!r})?.textContent"
        wait_until(lambda: text in (self.evaluate(script) or ""), f"{text!r} in {selector}")

    def click(self, selector):
        self.evaluate(f"document.querySelector({selector!r}).click()")

    def screenshot(self):
        return b64decode(self.call("Page.captureScreenshot")["data"])
