"""Prints the requirements of one dependency group in pyproject.toml, for `pip install -r`.

The group "build" is what building and running the package need.
"""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
build = settings["build-system"]["requires"] + settings["project"]["dependencies"]
groups = settings["dependency-groups"] | {"build": build}
print("\n".join(groups[sys.argv[1]]))
