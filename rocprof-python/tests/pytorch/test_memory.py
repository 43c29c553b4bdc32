"""The caching allocator, for which `allocator.c` stands in."""

import platform
import subprocess
from pathlib import Path

import torch
from support import Case, events

from rocprof import Profile

LIBRARIES = Path(torch.__file__).parent / "lib"
SOURCE = Path(__file__).with_name("allocator.c")
PRELUDE = """
import ctypes
change = ctypes.CDLL("./libc10_hip.so").change
change.argtypes = [ctypes.c_uint64, ctypes.c_int64]
change(1, 512)
import gpu
gpu.launch()
import torch
from torch.profiler import record_function
"""
LEAK = """
kept = []
for step in range(8):
    with record_function("step"):
        with record_function("forward"):
            gpu.launch()
            kept.append(torch.ones(8))
            change(kept[-1].data_ptr(), 1024)
        with record_function("backward"):
            change(2, 4096)
            change(2, -4096)
        with record_function("metrics"):
            # While it is detached, its storage says that it is on GPU 0.
            device = ctypes.c_uint16.from_address(kept[-1].untyped_storage()._cdata + 40)
            device.value, cpu = 1, device.value
            kept[-1].detach()
            device.value = cpu
            torch.ones(2, 2).to_sparse().detach()
with record_function("last"):
    change(0, 1 << 30)
"""


class Memory(Case):
    def build(self, *flags: str) -> None:
        command = ["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", str(SOURCE), *flags]
        command += ["-o", "libc10_hip.so", "-Wl,-soname,libc10_hip.so", f"-Wl,-rpath,{LIBRARIES}"]
        subprocess.run([*command, f"-L{LIBRARIES}", "-lc10"], check=True)

    def test_a_leak_and_a_failure_have_their_regions(self) -> None:
        self.build("-Wl,-z,lazy")
        self.run_script(PRELUDE + LEAK)
        answer = Profile("out").memory()
        self.assertEqual([it["peak_bytes"] for it in answer.devices], [512 + 8 * 1024 + 4096])
        detached_in = "step/metrics" if platform.machine() == "x86_64" else None
        growth = [(it["region"], it["detached_in"], it["bytes_per_step"]) for it in answer.growth]
        self.assertEqual(growth, [("step/forward", detached_in, 1024)])
        held = {it["region"]: it["peak_bytes"] for it in answer.regions if not it["detached_in"]}
        self.assertEqual((held["step/backward"], held["(not recorded)"]), (4096, 512))
        failures = [(it["region"], it["requested_bytes"]) for it in answer.failures]
        self.assertEqual(failures, [("last", 1 << 30)])

    def test_the_package_under_run_skips_pauses_and_torch_profiler_sees_everything(self) -> None:
        self.build("-Wl,-z,now,-z,relro", "-fno-plt")
        script = """
with rocprof.Profiler() as profiler:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU],
                                profile_memory=True) as theirs:
        change(2, 1024)
    profiler.pause()
    change(3, 2048)
    profiler.resume()
    change(4, 4096)
assert [it.nbytes() for it in theirs.profiler.kineto_results.events() if it.nbytes()] == [1024]
"""
        self.run_script(PRELUDE.replace("import torch\n", "import rocprof, torch\n") + script)
        self.assertEqual([it["bytes"] for it in events(Profile("out"), "Allocation")], [1024, 4096])

    def test_it_can_be_turned_off(self) -> None:
        self.build()
        self.run_script(PRELUDE + "change(2, 1024)", "--domains", "markers")
        self.assertEqual(events(Profile("out"), "Allocation"), [])
