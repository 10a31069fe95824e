"""Drives headless Chromium over its DevTools pipe, which needs no driver, package or port."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
PATIENCE_SECONDS = 120
FLAGS = (
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--hide-scrollbars",
    "--no-first-run",
    # The browser itself must not call home either.
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium does not start as root without it.
)
SHIFT, CTRL = 8, 2


class Browser:
    """One tab. `problems` and `requests` are those of the page that was opened last."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self.requests: list[str] = []
        self._loaded = False
        self._sent = 0
        self._unread = bytearray()
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", str(CHROMIUM), *FLAGS]
        self._process = subprocess.Popen(
            [*command, f"--user-data-dir={self._profile.name}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdin and self._process.stdout
        self._commands, self._answers = self._process.stdin, self._process.stdout
        target = self.call_browser("Target.createTarget", url="about:blank")
        self._tab = self.call_browser("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._commands.close()  # It quits when its pipe closes.
        try:
            self._process.wait(10)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._answers.close()
        self._profile.cleanup()

    def call(self, method: str, **params: Any) -> Any:
        return self._ask({"method": method, "params": params} | self._tab)

    def call_browser(self, method: str, **params: Any) -> Any:
        return self._ask({"method": method, "params": params})

    def _ask(self, command: dict[str, Any]) -> Any:
        self._sent += 1
        self._commands.write(json.dumps({"id": self._sent} | command).encode() + b"\0")
        self._commands.flush()
        while (message := self._receive()).get("id") != self._sent:
            pass
        if "error" in message:
            raise RuntimeError(f"{command['method']}: {message['error']}")
        return message["result"]

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            ready = select.select([self._answers], [], [], PATIENCE_SECONDS)[0]
            if not (chunk := os.read(self._answers.fileno(), 1 << 20) if ready else b""):
                raise RuntimeError("Chromium does not answer")
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        method, params = message.get("method"), message.get("params")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.problems.append(json.dumps(params))
        elif method == "Network.requestWillBeSent":
            self.requests.append(params["request"]["url"])
        elif method == "Page.loadEventFired":
            self._loaded = True
        return message

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale, mobile=False
        )

    def open(self, path: Path) -> None:
        """Returns once the page has been painted."""
        self.evaluate("0")  # Takes in what the last page still had to say.
        self.problems, self.requests, self._loaded = [], [], False
        self.call("Page.navigate", url=path.resolve().as_uri())
        while not self._loaded:
            self._receive()
        self.settle()

    def settle(self) -> None:
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(() => done())))")

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def on_each(self, selector: str, function: str) -> Any:
        """What a JavaScript function gives for each element."""
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map({function})")

    def texts(self, selector: str) -> Any:
        return self.on_each(selector, "(one) => one.textContent")

    def point(self, selector: str, across: float = 0.5, down: float = 0.5) -> tuple[float, float]:
        """Scrolls to an element, and gives the place at these shares of its width and height."""
        found = f"document.querySelector({json.dumps(selector)})"
        box = self.evaluate(f"{found}.scrollIntoView({{block: 'center'}}), {found}.getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def mouse(self, kind: str, at: tuple[float, float], **params: Any) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=at[0], y=at[1], **params)

    def hover(self, selector: str, across: float = 0.5, down: float = 0.5) -> None:
        self.mouse("Moved", self.point(selector, across, down))
        self.settle()

    def drag(self, selector: str, start: tuple[float, float], end: tuple[float, float], modifiers: int = 0) -> None:
        first, last = self.point(selector, *start), self.point(selector, *end)
        for kind, at in (("Pressed", first), ("Moved", last), ("Released", last)):
            self.mouse(kind, at, button="left", clickCount=1, modifiers=modifiers)
        self.settle()

    def click(self, selector: str, across: float = 0.5, down: float = 0.5, count: int = 1) -> None:
        at = self.point(selector, across, down)
        for kind in ("Pressed", "Released"):
            self.mouse(kind, at, button="left", clickCount=count)
        self.settle()

    def type(self, selector: str, text: str) -> None:
        """In place of what the field holds."""
        self.on_each(selector, "(field) => { field.focus(); field.select(); }")
        self.call("Input.insertText", text=text)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
