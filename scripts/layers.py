#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Checks the layers and names of docs/internals/architecture.md, in the tree at the first
argument. The other arguments are directories in which the module has been built."""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# A folder includes only itself and those on earlier rows.
LAYERS = [
    ["isa", "kmod/uapi", "format/include"],
    ["format", "kmod", "bpf", "user/util"],
    ["user/arch"],
    ["user/symbols"],
    ["user/trace"],
    ["user/state", "user/record"],
    ["user/analysis"],
    ["user/print"],
    ["user/export"],
    ["user/libtiptoe", "user/gdb", "user/recover", "user/vm", "user/selftest", "user/doctor",
     "user/view", "user/mcp"],
    ["user/cli"],
]
ROWS = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}
# Nothing outside these includes what is in them.
PRIVATE = {"format", "kmod", "bpf"}
# These have the names that C programs usually give them.
WITHOUT_PREFIX = {"user/util/alloc.h"}
# Each architecture defines its own.
PER_ARCHITECTURE = re.compile(r"tiptoe_(arch_\w+|workspace)")
PRINTS = re.compile(r"\b(printf|puts|putchar)\(|\bstd(out|err)\b")
SILENT = {"user/symbols", "user/trace", "user/state", "user/analysis"}

Sources = dict[str, str]


def layer_of(path: str) -> str:
    return max((folder for folder in ROWS if path.startswith(folder + "/")), key=len, default="")


def includes(sources: Sources, path: str) -> Iterator[str]:
    for name in re.findall(r'^#include "(.*)"', sources[path], re.M):
        yield from (other for other in sources if ("/" + other).endswith("/" + name))


def check_includes(sources: Sources) -> Iterator[str]:
    for path in sources:
        own = layer_of(path)
        if not own:
            yield f"{path} is in no layer"
            continue
        for header in includes(sources, path):
            other = layer_of(header)
            if other and other != own and (ROWS[other] >= ROWS[own] or other in PRIVATE):
                yield f"{path} includes {header}, which is not on an earlier row or is private"
        if own in SILENT and PRINTS.search(sources[path]):
            yield f"{path} prints, which only a front end may"


def check_module_cycles(build: Path) -> Iterator[str]:
    objects = [path for path in build.glob("*/**/*.o") if path.with_suffix(".c").exists()]
    symbols = re.findall(r"/(\w+)\.o: (\w+) (\w)", subprocess.check_output(
        ["nm", "--extern-only", "--portability", "--print-file-name", *objects], text=True))
    homes = {name: file for file, name, kind in symbols if kind != "U"}
    graph: TopologicalSorter[str] = TopologicalSorter()
    for file, name, kind in symbols:
        if kind == "U" and name in homes and not file.startswith("a64_"):
            graph.add(file, homes[name])
    try:
        graph.prepare()
    except CycleError as error:
        yield "the module's files call each other: " + " <- ".join(error.args[1])


def check_contexts(sources: Sources) -> Iterator[str]:
    for path, text in sources.items():
        if re.fullmatch(r"kmod/(?!.*/arch_).*\.h", path) and re.search(
                r"^(?!static|typedef)[a-z][\w *]*\([^{]*\);", text.split("Context:")[0], re.M):
            yield f"{path} declares a function before any 'Context:' line"


def check_names(sources: Sources) -> Iterator[str]:
    files, structs = defaultdict(list), defaultdict(list)
    for path, text in sources.items():
        files[Path(path).name].append(path)
        for name in set(re.findall(r"\bstruct (\w+) \{", text)):
            structs[name].append(path)
    for name, paths in files.items():
        if len(paths) > 1:
            yield f"one name for {' and '.join(paths)}"
    for name, paths in structs.items():
        is_shared = any(path.endswith(".h") for path in paths)
        if is_shared and len(paths) > 1 and not PER_ARCHITECTURE.fullmatch(name):
            yield f"struct {name} is in {' and '.join(paths)}"


def check_prefixes(sources: Sources) -> Iterator[str]:
    """A function begins with a word of its header's path, or of a type that the header has."""
    for path, text in sources.items():
        if not re.fullmatch(r"user/.*\.h", path) or path in WITHOUT_PREFIX:
            continue
        types = re.findall(r"^(?:struct|enum) (\w+)(?: \{|;| \*\w+_create)", text, re.M)
        words = set(re.split(r"[/_. ]", " ".join([path, "tiptoe", *types])))
        for name in re.findall(r"^(?!static|typedef)[a-z][\w *]*?\b(\w+)\((?!\*)", text, re.M):
            if not any(word.startswith(name.split("_")[0]) for word in words):
                yield f"{name}() in {path} has no prefix"


def main() -> int:
    root = Path(sys.argv[1])
    sources = {str(path.relative_to(root)): path.read_text()
               for folder in ("isa", "format", "kmod", "bpf", "user")
               for path in sorted((root / folder).rglob("*.[ch]"))}
    checks = (check_includes, check_contexts, check_names, check_prefixes)
    problems = [problem for check in checks for problem in check(sources)]
    problems += [problem for build in sys.argv[2:] for problem in check_module_cycles(Path(build))]
    for problem in problems:
        print(problem, file=sys.stderr)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
