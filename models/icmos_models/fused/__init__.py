"""The model's sampling and weighing, as numba kernels that work a row at a time, in cache.

They mirror the step in `training.dkpnn`. ONNX Runtime's own `GridSample` is many times
slower on a CPU, so there the model file is cut, and only its networks are run from the file.
"""
