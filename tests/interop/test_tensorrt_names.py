"""The stand-in's names against NVIDIA's real bindings, loaded over empty libraries."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.parts import ROOT, tool

LIST_NAMES = """
import importlib, json, sys
module = importlib.import_module(sys.argv[1])
names = []
for name, value in vars(module).items():
    if isinstance(value, type) and "tensorrt" in value.__module__:
        members = [*getattr(value, "__members__", ())] or dir(value)
        names += [name] + [f"{name}.{member}" for member in members if not member.startswith("_")]
print(json.dumps(names))
"""


def names(module, python=sys.executable, **environment):
    return set(json.loads(subprocess.check_output([python, "-c", LIST_NAMES, module], env=os.environ | environment)))


def real_names(folder, scratch):
    binding = folder / "tensorrt_bindings" / "tensorrt.so"
    undefined = subprocess.check_output(["nm", "-D", "-u", binding], text=True)
    symbols = re.findall(r" U (\S*(?:Infer|Onnx|PluginRegistry|nvuff|nvcaffe)\S*)", undefined)
    source = "".join(f"void *{symbol}() {{ return 0; }}\n" for symbol in symbols)
    for library in re.findall(r"\[(libnv\S+)\]", subprocess.check_output(["readelf", "-d", binding], text=True)):
        subprocess.run(
            ["cc", "-shared", "-fPIC", "-xc", "-", "-o", scratch / library], input=source, text=True, check=True
        )
    return names(
        "tensorrt_bindings", tool("python3.10/bin/python"), PYTHONPATH=str(folder), LD_LIBRARY_PATH=str(scratch)
    )


@pytest.mark.parametrize("version", ["8.6.1", "10.3.0", "11.5.0.63"])
def test_the_stand_in_has_exactly_the_real_names_among_those_of_any_generation(gpu, tmp_path, version):
    real, imitated = real_names(tool(f"tensorrt-{version}"), tmp_path), {}
    for generation in ("8.2.1", version, "11.4.0"):
        gpu.set(version=generation)
        imitated[generation] = names("tensorrt")
    telling = set().union(*imitated.values()) - {"BuilderFlag.DEBUG", "NetworkDefinitionCreationFlag.STRONGLY_TYPED"}
    assert imitated[version] <= real
    assert real & telling <= imitated[version]
    used = re.findall(r"\btrt\.([A-Z]\w+(?:\.[A-Z]\w+)?)", (ROOT / "edge_daemon/workers/trt.py").read_text())
    assert set(used) - real <= ({"BuilderFlag.FP16"} if version.startswith("11") else set())
