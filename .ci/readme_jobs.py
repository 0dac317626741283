"""Run the README's examples in the present folder, each in a process of its own, with the installed program."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
for language, code in re.findall(r"^```(python|console)\n(.*?)^```", readme, re.MULTILINE | re.DOTALL):
    if language == "console":
        for line in code.splitlines():
            subprocess.run(shlex.split(line), check=True)
    elif file := re.match(r"# (\w+\.py)\n", code):
        Path(file[1]).write_text(code)
    else:
        subprocess.run([sys.executable, "-c", code], check=True)
