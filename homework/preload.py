"""Imported once by the process that graded runs fork from, so that none waits for TensorFlow."""

import importlib
import os

os.environ |= {
    "CUDA_VISIBLE_DEVICES": "-1",
    "KERAS_BACKEND": "tensorflow",
    "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
}
os.environ.pop("PYTEST_ADDOPTS", None)
for stream in (1, 2):  # neither TensorFlow's chatter nor a student's prints belong on the grader's screen
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
for library in ("tensorflow", "keras", "tensorflow_probability", "gymnasium", "pydantic", "pytest"):
    importlib.import_module(library)
