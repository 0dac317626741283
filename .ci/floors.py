"""Print the lowest versions that the package and its users' extras allow, as constraints for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
extras = project["optional-dependencies"]
for requirement in (*project["dependencies"], *extras["d3rlpy"], *extras["minari"]):
    print(re.sub(r"\[.*\]", "", requirement).replace(">=", "=="))
