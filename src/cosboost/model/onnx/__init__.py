"""A fitted model as an ONNX graph. Each module mirrors a part of the model, and `export` joins them."""

from importlib.util import find_spec

from cosboost.errors import InputError

if find_spec("onnx") is None:
    raise InputError("Exporting needs the onnx extra. Install it: pip install 'cosboost[onnx]'.")
