import json
import os
import shutil
import subprocess
import tarfile

import pytest

from tests.docker.support import ROOT, docker

IMAGES = ["skygossip-network", "skygossip-agents"]


def shell(image, script):
    return docker("run", "--rm", "--network=none", "--entrypoint=sh", image, "-c", script)


def layers(image):
    return json.loads(docker("image", "inspect", image))[0]["RootFS"]["Layers"]


@pytest.mark.parametrize(("image", "has"), list(zip(IMAGES, ["ns3", "torch"], strict=True)))
def test_each_holds_its_own_side_and_neither_root_nor_a_compiler(image, has):
    assert shell(image, "id -u; command -v g++ gcc cc; true") == "10001\n"
    installed = {line.partition("==")[0] for line in shell(image, "pip freeze").split()}
    assert installed & {"ns3", "torch"} == {has}


def test_ns3_runs_as_it_was_built():
    said = docker("run", "--rm", "--network=none", IMAGES[0], "doctor")
    assert "it carries beacons" in said


def test_no_layer_or_history_holds_index_settings_or_keys():
    for image in IMAGES:
        history = docker("history", "--no-trunc", image) + docker("image", "inspect", image)
        assert "SKYGOSSIP_CACHE" in history
        assert not any(word in history for word in ("PIP_", "INDEX", "index.", "://"))
    names = []
    with (
        subprocess.Popen(["docker", "save", IMAGES[0]], stdout=subprocess.PIPE) as saving,
        tarfile.open(fileobj=saving.stdout, mode="r|") as saved,
    ):
        for member in saved:
            if member.name.endswith(".tar") or (member.isfile() and member.size > 100_000):
                with tarfile.open(fileobj=saved.extractfile(member), mode="r|*") as layer:
                    names += [os.path.basename(file.name) for file in layer]  # noqa: PTH119
    assert "libskygossip.so" in names
    assert not {"index.env", "index.conf", "index.crt", "network.keys", "agents.keys"} & {*names}


def test_pip_gets_the_builders_settings_as_they_are(tmp_path):
    """Up to pip's own reading of them. A build with other settings would take ten minutes."""
    (tmp_path / "docker").write_text(f'#!/bin/bash\ncp -R "${{@: -1}}/docker" "{tmp_path}/build"')
    (tmp_path / "docker").chmod(0o755)
    (tmp_path / "ours.crt").write_text("our certificate\n")
    (tmp_path / "pip.conf").write_text("[global]\nretries = 17\n")
    index = "https://me:it's $ecret@index.invalid/simple"
    settings = {"PIP_INDEX_URL": index, "PIP_CERT": "ours.crt", "PIP_CONFIG_FILE": "pip.conf"}
    subprocess.run(
        [ROOT / "docker/build.sh", "agents"],
        env=os.environ | settings | {"PATH": f"{tmp_path}:{os.environ['PATH']}"},
        cwd=tmp_path,
        check=True,
    )
    said = docker(
        *("run", "--rm", "--network=none", f"--volume={tmp_path}/build:/build:ro"),
        *("--entrypoint=sh", IMAGES[1], "-c", "sh /build/pip.sh config list; cat /tmp/index.crt"),
    )
    assert repr(index) in said
    assert "retries='17'" in said
    assert said.endswith("our certificate\n")


def test_a_change_of_source_rebuilds_the_last_layer_alone(tmp_path):
    before = list(map(layers, IMAGES))
    edited = shutil.copytree(ROOT, tmp_path / "x", ignore=shutil.ignore_patterns(".venv", "runs"))
    for file in ("ns3_scenarios/ns3_engine/engine.py", "skygossip/cli.py", "pyproject.toml"):
        with (edited / file).open("a") as source:
            source.write("# edited\n")
    try:
        subprocess.run(["make", "docker-images", "GPU=0"], cwd=edited, check=True)
        for old, new in zip(before, map(layers, IMAGES), strict=True):
            assert old[:-1] == new[:-1]
            assert old[-1] != new[-1]
    finally:
        subprocess.run(["make", "docker-images", "GPU=0"], cwd=ROOT, check=True)
