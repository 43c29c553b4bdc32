"""The C ABI: the library, its header, the Fortran module, and the table between instances."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workspace import ROOT, Workspace, output

HEADER = ROOT / "rocprof-capi/include/rocprof.h"
TABLES = ["rocprof-markers/src/table.rs", "rocprof-sdk/src/session/instances/table.rs"]


def library(workspace: Workspace) -> Iterator[str]:
    shared = workspace.built / "librocprof.so"
    yield from re.findall(r"soname: \S+", output("readelf", "--dynamic", shared))
    symbols = output("nm", "--dynamic", "--defined-only", "--format=just-symbols", shared)
    yield from (f"symbol {name}" for name in sorted(symbols.split()))

    source = re.sub(r"(?m)^#include.*", "", HEADER.read_text())
    macros = re.findall(r"#define (ROCPROF_\w*[A-Z]\b.*)", preprocessed(source, "-dM"))
    yield from (f"macro {it.strip()}" for it in sorted(macros))
    source = " ".join(preprocessed(source, "-P").split())
    yield from (f"constant {it}" for it in re.findall(r"ROCPROF_\w+ = -?\d+", source))
    yield from re.findall(r"typedef [\w ]+(?=;)", source)
    functions = re.findall(r"(?<=[;})] )([\w *]+\brocprof_\w*[a-z]\([^()]*\))(;| \{[^;]*)", source)
    # An inline function's first statement has the numbers that programs are compiled with.
    yield from sorted(f"function {head}{body.rstrip(';')}" for head, body in functions)
    yield from layouts(source)

    public = re.findall(r"public :: (.*)", HEADER.with_suffix(".f90").read_text())
    yield from (f"fortran {name}" for name in sorted(", ".join(public).split(", ")))


def preprocessed(source: str, option: str) -> str:
    return output("cc", "-E", option, "-", text=source)


def layouts(source: str) -> list[str]:
    """Each struct's size and each field's offset, as the compiler has them."""
    prints = []
    for name, fields in re.findall(r"typedef struct (\w+) \{(.*?)\}", source):
        prints.append(f'printf("struct {name}: %zu bytes\\n", sizeof({name}));')
        for field, member in re.findall(r" ([^;]*?(\w+)(?:\[\d+\])?);", fields):
            prints.append(
                f'printf("struct {name} at %zu: {field}\\n", offsetof({name}, {member}));'
            )
    program = f'#include <stdio.h>\n#include "{HEADER}"\nint main(void) {{ {"".join(prints)} }}'
    with tempfile.TemporaryDirectory() as folder:
        executable = Path(folder, "layouts")
        output("cc", "-xc", "-o", executable, "-", text=program)
        return output(executable).splitlines()


def between_instances(_: Workspace) -> Iterator[str]:
    """The structs and numbers through which instances of different versions share a profile."""
    source = "".join((ROOT / table).read_text() for table in TABLES)
    source = re.sub(r"//.*|pub(\(\w+\))? |.*struct RemoteContext.*", "", source)
    yield from re.findall(r"(?m)^(?:type|struct) .*(?=;)", source)
    for name, members in re.findall(r"(?ms)^(?:struct|mod) (\w+)[^;{]*\{(.*?)^\}", source):
        yield from (f"{name}  {it.strip(' ,;')}" for it in members.splitlines() if it.strip())
