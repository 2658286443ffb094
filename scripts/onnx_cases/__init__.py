"""ONNX's operators in Tenon's ops, and a runner of ONNX's own test cases."""
