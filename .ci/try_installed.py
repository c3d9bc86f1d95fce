"""Tries an installed, read-only memplan. The arguments name the trials: compiled, uncompiled, generating, serving."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

# Root writes to read-only folders unless it gives up that right.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 and shutil.which("setpriv") else []
MEMPLAN = [*UNPRIVILEGED, str(Path(sys.executable).with_name("memplan"))]
# The browser is driven from the checkout's environment, so that the installed one holds only what users get.
CHECKOUT = Path(__file__).parents[1]
SEE_A_PLAN = """
import sys
from tests.browser.driver import chromium
with chromium() as browser:
    page = browser.new_page()
    page.goto(sys.argv[1])
    page.get_by_text("96,624 bytes").first.wait_for(timeout=120_000)
"""
PACK = "import memplan; assert memplan.pack([0, 1], [2, 3], [4, 4]).peak == 8"


def installed_files():
    return {path for package in ("engine", "memplan", "workbench") for path in Path(str(files(package))).rglob("*")}


def try_planning(environment, notices):
    model = next(Path(str(files("onnx"))).rglob("light_squeezenet.onnx"))
    for file in (model, files("memplan_samples") / "above_the_bound.csv"):
        done = subprocess.run([*MEMPLAN, "plan", str(file), "--json"], env=environment, capture_output=True, text=True)
        assert done.returncode == 0 and json.loads(done.stdout)["optimal"], done
        assert done.stderr.count("without a C compiler") == notices, done.stderr
    subprocess.run([sys.executable, "-c", PACK], env=environment, check=True)


def try_generating(environment):
    """The kernels' C files must be in the package. No interpreter is installed, which the result must say."""
    model, source = files("memplan_samples") / "camera_int8.tflite", Path(environment["HOME"], "camera.c")
    command = [*MEMPLAN, "compile", str(model), "-o", str(source)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "NOT VERIFIED" in done.stdout, done
    assert files("engine.deploy.compiled").joinpath("driver.c").is_file()
    subprocess.run(["gcc", "-Wall", "-Werror", "-fsyntax-only", source], check=True)


def try_serving(environment):
    command = [*MEMPLAN, "serve", "--no-browser"]
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            url = next(match[0] for line in server.stdout if (match := re.search(r"http://127\.0\.0\.1:\d+", line)))
            fetch = build_opener(ProxyHandler({})).open
            assets = re.findall(r'"(/assets/[^"]+)"', fetch(url).read().decode())
            assert any(".css" in asset for asset in assets), assets
            assert all(fetch(url + asset).read() for asset in assets)
            subprocess.run([CHECKOUT / ".venv/bin/python", "-c", SEE_A_PLAN, url], cwd=CHECKOUT, check=True)
        finally:
            server.terminate()


TRIALS = {
    "compiled": partial(try_planning, notices=0),
    "uncompiled": partial(try_planning, notices=1),
    "generating": try_generating,
    "serving": try_serving,
}

assert Path(str(files("engine"))).is_relative_to(sys.prefix)
before = installed_files()
with tempfile.TemporaryDirectory() as home:
    environment = os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "PYTHONUNBUFFERED": "1"}
    for trial in sys.argv[1:]:
        TRIALS[trial](environment)
assert installed_files() == before, "the installed folder was written to, so it was not read-only"
