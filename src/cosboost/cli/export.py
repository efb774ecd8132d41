"""`cosboost export`."""

from pathlib import Path

from cosboost.cli.predict import load_model
from cosboost.model.onnx.export import write_onnx


def export(model: str, out: Path) -> None:
    write_onnx(load_model(model), out)
    print(f"Wrote {out} ({out.stat().st_size / 1e3:,.0f} kB).")
