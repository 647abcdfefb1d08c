"""Fails unless includes and calls point only down the list of folders, and no files use each other in a circle."""
import graphlib
import pathlib
import re
import sys

SOURCE = pathlib.Path(__file__).resolve().parents[2] / "src"
LAYERS = """pg/api pg/planner pg/join pg/chart
            pg/live/worker pg/live/admin pg/live/watch pg/live/input pg/live/apply pg/live/launch pg/live/repair
            pg/live/output pg/live/store pg/live/catalog
            pg/exec pg/remote pg/scan pg/rows pg/catalog pg/types pg/common
            core/live core/window core/drive core/detect core/flow core/shape core/pattern core/time
            core/base""".split()
STANDARD_HEADERS = {"ctype.h", "float.h", "limits.h", "math.h", "stdbool.h", "stddef.h", "stdint.h", "stdlib.h",
                    "string.h"}
DEFINITION = re.compile(r"^(?!static|typedef)[A-Za-z][\w *]*?\b([a-z]\w*)\([^;{]*\)\n\{", re.MULTILINE)
STATIC = re.compile(r"^static .*?\b(\w+)\(", re.MULTILINE)
STRUCT = re.compile(r"^(?:typedef )?struct (\w+) \{", re.MULTILINE)


def faults():
    """A .c file and its header count as one module. The core calls its host, whose functions are above it."""
    texts = {path.relative_to(SOURCE): path.read_text() for path in sorted(SOURCE.rglob("*.[ch]"))}
    homes = {function: name.with_suffix("") for name, text in texts.items() for function in DEFINITION.findall(text)
             if not function.startswith("host_")}
    modules, structs = {}, {}
    for name, text in texts.items():
        called = set(re.findall(r"(?<![.>\w])(\w+)\(", text)) - set(STATIC.findall(text))
        calls = {homes[function] for function in called & homes.keys() if name.suffix == ".c"}
        includes = set()
        for included in map(pathlib.Path, re.findall(r'^#include ["<](.*)[">]', text, re.MULTILINE)):
            if str(included.parent) in LAYERS:
                includes.add(included.with_suffix(""))
            elif name.parts[0] == "core" and str(included) not in STANDARD_HEADERS:
                yield f"{name} includes {included}, but the core must build alone"
        for used in calls | includes:
            if LAYERS.index(str(used.parent)) < LAYERS.index(str(name.parent)):
                yield f"{name} uses {used}, which is above it"
        # Outside the live half, one header can serve several .c files that call each other.
        uses = includes | calls if "live" in name.parts else includes
        modules.setdefault(name.with_suffix(""), set()).update(uses - {name.with_suffix("")})
        for struct in STRUCT.findall(text):
            if structs.setdefault(struct, name) != name:
                yield f"{name} and {structs[struct]} both declare struct {struct}"
    try:
        graphlib.TopologicalSorter(modules).prepare()
    except graphlib.CycleError as error:
        yield "a circle: " + ", ".join(map(str, error.args[1]))


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
