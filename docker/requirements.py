"""Sorts pyproject.toml's dependencies into the images' layers, as files in this folder."""

import re
import sys
import tomllib
from pathlib import Path

ONE_SIDE_ONLY = {"ns3": "network", "torch": "agents", "torchvision": "agents"}

project = tomllib.loads(Path(sys.argv[1]).read_text("utf-8"))
for requirement in project["project"]["dependencies"] + project["build-system"]["requires"]:
    layer = ONE_SIDE_ONLY.get(re.split(r"[^\w.-]", requirement)[0], "common")
    with Path(f"{layer}.txt").open("a") as file:
        print(requirement, file=file)
