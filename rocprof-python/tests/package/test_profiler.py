import importlib
import os
import re
import signal
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path
from unittest import mock

from gpu import launch
from support import TESTS, Case, calls, kernels

import rocprof
from rocprof import OptionError, Profile, Profiler, region


class Options(Case):
    def test_a_bad_option_is_named(self) -> None:
        bad: dict[str, object] = {
            "outptu": "a.rocprof",
            "buffer_size": "plenty",
            "delay": -1,
            "output": 7,
            "gpu": object(),
            "export": ["perfetto", "pdf"],
            "schedule": "",
        }
        for name, value in bad.items():
            with self.subTest(name), self.assertRaisesRegex(OptionError, name):
                Profiler(**{name: value})
        with self.assertRaisesRegex(OptionError, "rotate_keep"):
            Profiler(rotate_keep=2).start()
        self.assertEqual(os.listdir(), [])

    def test_python_values_are_understood(self) -> None:
        with Profiler(
            output=Path("a.rocprof"),
            export=["perfetto"],
            schedule={"skip": 1, "record": 2},
            write_interval=0.05,
            finish_timeout=timedelta(minutes=1),
            buffer_size=1 << 20,
            paused=False,
            duration=None,
        ) as profiler:
            for step in range(4):
                with region(f"step {step}"):
                    pass
                profiler.step()
        self.assertEqual(calls(profiler), {"step 1": 1, "step 2": 1})
        self.assertEqual(sorted(os.listdir()), ["a.pftrace", "a.rocprof"])


class Steering(Case):
    def test_a_running_profile_can_be_read(self) -> None:
        with Profiler() as profiler:
            with region("early"):
                self.assertTrue(rocprof.is_recording())
            self.assertEqual(calls(profiler), {"early": 1})
            self.assertIn("early", profiler.statistics().regions["name"])
            self.assertIn('"early"', profiler.metrics())
            with self.assertRaisesRegex(rocprof.Error, "already running"):
                Profiler().start()
        self.assertFalse(rocprof.is_recording())
        with self.assertRaisesRegex(rocprof.Error, "has not started"):
            Profiler().step()

    def test_a_profiler_reads_its_own_capture_and_no_other(self) -> None:
        profilers = [
            Profiler(output="a.rocprof"),
            Profiler(output="a.rocprof"),
            Profiler(ranks=[7]),
        ]
        for profiler, name in zip(profilers, "abc", strict=True):
            with profiler, region(name):
                pass
        names = [profiler.summary(by="region")["name"] for profiler in profilers]
        self.assertEqual(names, [["a"], ["b"], []])

    def test_a_forked_workers_profile_is_finished(self) -> None:
        script = """if True:
            import multiprocessing, rocprof
            for work in [rocprof.region("work")(lambda: 0), int]:
                worker = multiprocessing.get_context("fork").Process(target=work)
                worker.start()
                worker.join()
        """
        environment = {**os.environ, "ROCPROF_RS_OUTPUT": "a.rocprof"}
        subprocess.run([sys.executable, "-c", script], env=environment, check=True)
        summary = Profile(".").summary()
        self.assertEqual(summary.regions["name"], ["work"])
        self.assertEqual([run["ending"] for run in summary.runs], ["finished"] * 2)

    def test_a_flight_recorder_saves(self) -> None:
        with Profiler(keep_time=10, save_when_slower={"never": 60}) as profiler:
            with region("kept"):
                pass
            saved = profiler.save()
        assert saved
        self.assertEqual(calls(Profile(saved)), {"kept": 1})

    def test_measure_counts_each_kernel_and_passes_exceptions_on(self) -> None:
        def twice() -> None:
            launch()
            launch()

        measured = rocprof.measure("bytes_read", twice)
        self.assertEqual(measured.kernels["name"], ["spin", "spin"])
        self.assertEqual(measured.counters["bytes_read"], sum(measured.kernels["bytes_read"]))
        with self.assertRaises(ZeroDivisionError):
            rocprof.measure("bytes_read", lambda: 1 / 0)
        self.assertEqual(os.listdir(), [])


class Results(Case):
    def setUp(self) -> None:
        super().setUp()
        with Profiler(output="a.rocprof"):
            for name in ["<b>bold</b>", "step", "step"]:
                with region(name):
                    launch(1000)
        self.profile = Profile("a.rocprof")

    def test_a_summary_is_tables_and_prints_as_the_command_does(self) -> None:
        summary = self.profile.summary()
        self.assertEqual((summary.kernels[0]["name"], summary.kernels["calls"]), ("spin", [3]))
        self.assertEqual(summary["totals"]["dispatches"], 3)
        self.assertRegex(str(summary), r"Calls +Host time")
        renamed = self.profile.summary(by="kernel", rename=True)
        self.assertEqual(sorted(renamed["name"]), ["<b>bold</b>", "step"])

    def test_a_notebook_shows_names_as_text(self) -> None:
        for page in [self.profile.summary()._repr_html_(), self.profile.tree()._repr_html_()]:
            self.assertIn("<td>&lt;b&gt;bold&lt;/b&gt;</td>", page)
            self.assertNotIn("<b>", page)

    def test_arrow_takes_a_table(self) -> None:
        table = importlib.import_module("pyarrow").table(self.profile.summary(by="region"))
        self.assertEqual(sorted(table["kernels"].to_pylist()), [1, 2])
        self.assertEqual(str(table.schema.field("gpu_ns").type), "int64")

    def test_bad_queries_say_what_is_wrong(self) -> None:
        with self.assertRaisesRegex(OptionError, "colour"):
            self.profile.summary(colour=True)
        with self.assertRaisesRegex(rocprof.Error, "missing.rocprof"):
            Profile("missing.rocprof").summary()

    def test_ctrl_c_ends_a_read(self) -> None:
        endless = Path("bin/rocprof-rs")
        endless.parent.mkdir()
        endless.write_text("#!/bin/sh\necho >started\nexec sleep 600\n")
        endless.chmod(0o700)
        os.mkfifo("started")

        def interrupt() -> None:
            Path("started").read_text()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)

        self.addCleanup(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt).start()
        with mock.patch("rocprof._command._executable", return_value=str(endless)):
            self.assertRaises(KeyboardInterrupt, self.profile.summary)


class UnderRun(Case):
    def test_the_package_and_its_workers_share_the_run(self) -> None:
        self.run_script("""
            import multiprocessing, gpu, rocprof

            @rocprof.region
            def work(_):
                pass

            if __name__ == "__main__":
                for method in ["fork", "spawn"]:
                    with rocprof.region("start"):
                        worker = multiprocessing.get_context(method).Process(target=work, args=[0])
                        worker.start()
                        worker.join()
                with rocprof.Profiler(output="ignored.rocprof"), rocprof.region("main"):
                    gpu.launch()
        """)
        self.assertEqual(calls(Profile("out")), {"start": 2, "work": 2, "main": 1})
        self.assertEqual(kernels(Profile("out")), {"main": 1})

    def test_a_users_sitecustomize_still_runs_and_the_path_is_theirs(self) -> None:
        Path("theirs").mkdir()
        Path("theirs/sitecustomize.py").write_text("print('customised')")
        script = "import sys, sitecustomize; print(sitecustomize.__file__, sys.path[1])"
        theirs = Path("theirs").absolute()
        done = self.run_script(script, search_path=(theirs,))
        self.assertEqual(done.stdout, f"customised\n{theirs}/sitecustomize.py {theirs}\n")
        self.assertEqual(os.listdir("out"), [])

    def test_a_pytorch_that_cannot_be_hooked_gets_a_notice_and_plain_kernels(self) -> None:
        Path("torch.py").write_text("__version__ = '1.0'")
        done = self.run_script("import torch, gpu; gpu.launch()", search_path=(TESTS,))
        self.assertEqual(len(re.findall("rocprof: PyTorch 1.0 cannot be hooked", done.stderr)), 1)
        self.assertEqual(kernels(Profile("out")), {"(no region)": 1})
