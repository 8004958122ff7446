"""Model folders, ONNX Runtime sessions, brain and tumor prediction."""
