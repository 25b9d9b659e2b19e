"""Calibrated association tests for copy-number variants."""

import lazy_loader

# The public names are those of __init__.pyi. Each is imported on first use, so that
# `cnvstat --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
