"""The main path in Firefox. Playwright needs a build of its own, so this speaks WebDriver BiDi."""

import json
import re
import socket

import pytest
import websocket

from support.servers import Process, eventually, program

pytestmark = pytest.mark.external
ENTER = "\ue007"


class Firefox:
    def __init__(self, address):
        self.errors = []
        self._socket = websocket.create_connection(f"{address}/session", 60, suppress_origin=True)
        self._last_id = 0
        self._ask("session.new", capabilities={})
        self._ask("session.subscribe", events=["log.entryAdded"])
        self._tab = self._ask("browsingContext.create", type="tab")["context"]

    def _ask(self, method, **params):
        self._last_id += 1
        self._socket.send(json.dumps({"id": self._last_id, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != self._last_id:
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, url):
        self._ask("browsingContext.navigate", context=self._tab, url=url, wait="complete")
        self.find(".skill")

    def find(self, selector, words=""):
        """Waits for a visible element that holds the words."""
        script = f"""[...document.querySelectorAll({json.dumps(selector)})].findLast(
            (it) => it.checkVisibility() && it.textContent.includes({json.dumps(words)}))"""
        call = {"expression": script, "target": {"context": self._tab}, "awaitPromise": False}
        return eventually(lambda: self._ask("script.evaluate", **call)["result"].get("sharedId"))

    def click(self, selector, words=""):
        element = {"sharedId": self.find(selector, words)}
        self._ask(
            "script.callFunction",
            functionDeclaration="(it) => it.scrollIntoView({ block: 'nearest' })",
            arguments=[element],
            target={"context": self._tab},
            awaitPromise=False,
        )
        origin = {"type": "element", "element": element}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._perform("pointer", [move, *press])

    def type(self, selector, text):
        self.click(selector)
        keys = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self._perform("key", keys)

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._ask("input.performActions", context=self._tab, actions=[source])

    def close(self):
        self._socket.close()


@pytest.fixture
def firefox(tmp_path):
    command = [program("firefox-esr"), "--headless", "--profile", tmp_path]
    command += ["--remote-debugging-port", 0, "about:blank"]
    # Firefox calls its maker's services. A proxy that takes no calls keeps them on this machine.
    with socket.socket() as nowhere:
        nowhere.bind(("127.0.0.1", 0))
        proxy = {"type": 1, "failover_direct": False, "allow_bypass": False}
        for scheme in ("http", "ssl"):
            proxy |= {scheme: "127.0.0.1", f"{scheme}_port": nowhere.getsockname()[1]}
        lines = [f'user_pref("network.proxy.{k}", {json.dumps(v)});' for k, v in proxy.items()]
        (tmp_path / "user.js").write_text("\n".join(lines))
        with Process(tmp_path, command, HOME=tmp_path) as process:
            browser = Firefox(process.wait_until(lambda: re.search(r"ws://\S+", process.log))[0])
            yield browser
            browser.close()
    assert browser.errors == []


def test_a_form_a_question_a_reload_markdown_and_a_cancel_work(firefox, site, showcase):
    firefox.open(f"{site}/loan")
    firefox.type("[aria-label=amount]", "123456")
    firefox.type("[aria-label=rate]", f"4.1234567{ENTER}")
    firefox.find(".task .refusal", "decimal places")
    firefox.type("#text", f"0{ENTER}")
    firefox.find(".artifact", "342.93 a month")
    firefox.find(".event pre", "TASK_STATE_COMPLETED")

    firefox.open(f"{site}/loan")
    firefox.click("#versions button", "0.3")
    firefox.click(".list li button", "amount: 123456")
    firefox.find(".artifact .data", '"monthly":"342.93"')
    firefox.find(".request", "tasks/get")

    firefox.open(showcase)
    firefox.click(".examples button", "**bold**")
    firefox.find(".markdown strong", "bold")
    firefox.click(".examples button", "never")
    firefox.find(".steps li", "Calling add_up")
    firefox.click(".task button", "Cancel")
    firefox.find(".timeline .canceled")
