"""Fails unless includes point only down the list of folders, and no files include each other in a circle."""
import graphlib
import pathlib
import re
import sys

SOURCE = pathlib.Path(__file__).resolve().parents[2] / "src"
LAYERS = """pg/api pg/planner pg/join pg/chart pg/monitor pg/exec pg/remote pg/scan pg/rows pg/catalog
            pg/types pg/common core/drive core/detect core/flow core/shape core/pattern core/time core/base""".split()
STANDARD_HEADERS = {"ctype.h", "float.h", "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h",
                    "string.h"}


def faults():
    """A .c file and its header count as one module."""
    modules = {}
    for path in sorted(SOURCE.rglob("*.[ch]")):
        name = path.relative_to(SOURCE)
        layer = LAYERS.index(str(name.parent))
        uses = modules.setdefault(name.with_suffix(""), set())
        for included in map(pathlib.Path, re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE)):
            if str(included.parent) in LAYERS:
                uses |= {included.with_suffix("")} - {name.with_suffix("")}
                if LAYERS.index(str(included.parent)) < layer:
                    yield f"{name} includes {included}, which is above it"
            elif name.parts[0] == "core" and str(included) not in STANDARD_HEADERS:
                yield f"{name} includes {included}, but the core must build alone"
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + ", ".join(map(str, error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
