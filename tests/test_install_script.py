import runpy

from support import ROOT

SCRIPT = runpy.run_path(str(ROOT / "scripts" / "install.py"))
PIP_CONF = """
[global]
index-url = https://global.invalid/simple
find-links =
    /first
    /second
cert = /my certificates/ca.pem
[install]
index-url = https://me:secret@install.invalid/simple
trusted-host = file.invalid
"""


def test_uv_gets_the_settings_that_pip_would_use(tmp_path, monkeypatch):
    (tmp_path / "pip.conf").write_text(PIP_CONF)
    for name in ("PIP_INDEX_URL", "PIP_FIND_LINKS", "PIP_CERT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("PIP_TRUSTED_HOST", "variable.invalid")
    assert {
        "UV_DEFAULT_INDEX": "https://me:secret@install.invalid/simple",
        "UV_FIND_LINKS": "/first,/second",
        "SSL_CERT_FILE": "/my certificates/ca.pem",
        "UV_INSECURE_HOST": "variable.invalid",
    }.items() <= SCRIPT["uv_environment"](SCRIPT["pip_settings"]()).items()
