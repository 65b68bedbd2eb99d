"""The manual's commands, as a reader would run them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.processes import serving
from tests.samples import ROOT

DOCUMENTED_SERVER = "localhost:8000"
MAKE_SERVE = re.search(
    r"\$\(SERVE\)/(sepnet serve .*) \$\(ARGS\)", (ROOT / "Makefile").read_text()
)[1]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def commands_in(script):
    """A command goes on past a backslash, and while a quotation is open."""
    command = ""
    for line in script.replace("\\\n", "").splitlines():
        command += line + "\n"
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            yield command.strip()
        command = ""


class Terminal:
    """A shell in a copy of the checkout's data. A server runs until the next one is started."""

    def __init__(self, folder, servers):
        self.folder = folder
        self.address = None
        self._servers = servers
        (folder / ".curlrc").write_text('fail-with-body\nsilent\nshow-error\nnoproxy = "*"\n')
        self._variables = {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "CURL_HOME": str(folder),
            "SEPNET_DRAIN_SECONDS": "0",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }

    def run(self, command):
        words = shlex.split(command, comments=True)
        if words == ["make", "serve"]:
            return self.run(MAKE_SERVE)
        if words[:2] == ["sepnet", "serve"]:
            self._servers.close()
            command = [sys.executable, "-m", *words]
            server = serving(command, variables=self._variables, cwd=self.folder)
            self.address = self._servers.enter_context(server).address
            return ""
        done = subprocess.run(
            ["bash", "-c", self.readdressed(command)],
            cwd=self.folder,
            env=os.environ | self._variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout

    def readdressed(self, text):
        return text.replace(DOCUMENTED_SERVER, str(self.address).removeprefix("http://"))
