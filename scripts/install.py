"""`pip install ARGUMENTS` into this interpreter's environment, done by uv, which is several times as fast.

uv reads none of pip's settings, and a machine may reach only the mirror that those name. So they are passed on.
"""

import ast
import os
import subprocess
import sys
from pathlib import Path

LOCK = Path(__file__).parents[1] / "requirements.lock"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
# For each of pip's settings: the variables that uv reads it from, and what separates several values there.
VARIABLES = {
    "index-url": (["UV_DEFAULT_INDEX"], " "),
    "extra-index-url": (["UV_EXTRA_INDEX_URL"], " "),
    "find-links": (["UV_FIND_LINKS"], ","),
    "trusted-host": (["UV_INSECURE_HOST"], " "),
    "cert": (["SSL_CERT_FILE"], None),
    "client-cert": (["SSL_CLIENT_CERT"], None),
    "proxy": (["HTTP_PROXY", "HTTPS_PROXY"], None),
}


def pip_settings() -> dict[str, str]:
    """What `pip install` would use, from pip's files and its environment variables."""
    lines = subprocess.run([*PIP, "config", "list"], stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    settings = {}
    for section in ("global.", "install.", ":env:."):  # A later one overrides an earlier one.
        for name, _, value in (line.partition("=") for line in lines if line.startswith(section)):
            settings[name.removeprefix(section)] = ast.literal_eval(value)
    return settings


def uv_environment(settings: dict[str, str]) -> dict[str, str]:
    """Variables are used, and not options, because `ps` would show a password in an index's URL."""
    environment = {"UV_SYSTEM_CERTS": "true", "UV_INDEX_STRATEGY": "unsafe-best-match"}  # Both are pip's behaviour.
    if settings.get("keyring-provider") == "subprocess":  # the only kind that works in a new environment
        environment["UV_KEYRING_PROVIDER"] = "subprocess"
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")  # pip reads these too.
    for name, value in ({"cert": bundle} | settings).items():
        if name in VARIABLES and value:
            variables, separator = VARIABLES[name]
            environment |= dict.fromkeys(variables, separator.join(value.split()) if separator else value)
    return os.environ | environment


def install(arguments: list[str]) -> int:
    settings = pip_settings()
    uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        uv.append("--no-index")
    failure = subprocess.call([*PIP, "install", "--quiet", "--constraint", LOCK, "uv"])
    return failure or subprocess.call([*uv, *arguments], env=uv_environment(settings))


if __name__ == "__main__":
    sys.exit(install(sys.argv[1:]))
