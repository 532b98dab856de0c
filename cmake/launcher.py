#!/usr/bin/env python
"""Becomes the `thalweg` command, which lies in the package beside its library."""

import os
import signal
import sys

for folder in sys.path:
    command = os.path.join(folder, "thalweg", "bin", "thalweg")
    if os.path.exists(command):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it
        os.execv(command, [command, *sys.argv[1:]])
sys.exit(f"thalweg: the package is not installed for {sys.executable}")
