"""ONNX models: `reader` sizes them, `run` proves a plan in ONNX Runtime, `embed` stores a plan in the file."""
