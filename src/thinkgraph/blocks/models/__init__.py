"""Trained models: fitting, prediction, model files and ONNX export."""
