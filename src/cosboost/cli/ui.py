"""`cosboost ui`."""

import os
import socket
import sys

from cosboost.errors import InputError
from cosboost.workflow.project import without_credentials
from cosboost.workflow.tracking import pages, store

HOST = "127.0.0.1"


def ui(port: int) -> None:
    if (server := store.server_uri()) and server.startswith("http"):
        print(f"Runs go to {without_credentials(server)}, which has its own UI.")
        return
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise InputError(f"Port {port} is taken or not allowed. Choose another with --port.") from None
    with store.connected() as (client, experiment):
        address = f"http://{HOST}:{port}/{pages.run_list(client, experiment)}"
    print(f"Open {address} in a few seconds. Ctrl-C stops it.", flush=True)
    os.environ["MLFLOW_BACKEND_STORE_URI"] = store.open_uri()  # It may hold a password, which `ps` would show.
    os.environ.setdefault("PYTHONWARNINGS", "ignore:starlette")  # a deprecation that only MLflow can act on
    options = ["--host", HOST, "--port", str(port), "--workers", "1", "--uvicorn-opts", "--log-level warning"]
    options += ["--no-serve-artifacts", "--default-artifact-root", store.artifact_root()]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
