"""What is recorded without being asked for."""

import gc
import os
import threading
import time
from pathlib import Path
from typing import Any

import torch
from gpu import launch
from models import Net, backward_on_autograds_thread
from support import TESTS, Case, arguments, calls, kernels
from torch.profiler import record_function

from rocprof import Profile, Profiler, region

LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"


class Backward(Case):
    def test_autograds_thread_works_for_each_caller_in_turn(self) -> None:
        with Profiler() as profiler:
            with region("step"), record_function("backward"):
                backward_on_autograds_thread()
            with region("other"):
                backward_on_autograds_thread()
            backward_on_autograds_thread()
        self.assertEqual(kernels(profiler), {"step/backward": 2, "other": 2, "(no region)": 2})

    def test_the_first_pass_after_a_pause_has_its_caller(self) -> None:
        with Profiler() as profiler:
            profiler.pause()
            backward_on_autograds_thread()
            profiler.resume()
            with region("resumed"):
                backward_on_autograds_thread()
        self.assertEqual(kernels(profiler), {"resumed": 2})

    def test_callers_on_several_threads_keep_their_own_kernels(self) -> None:
        def train(name: str) -> None:
            for _ in range(3):
                with region(name):
                    backward_on_autograds_thread()

        with Profiler() as profiler:
            threads = [threading.Thread(target=train, args=[name]) for name in "ab"]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        self.assertEqual(kernels(profiler), {"a": 6, "b": 6})

    def test_a_failed_pass_leaves_nothing_open(self) -> None:
        def fail(_: object) -> None:
            raise KeyError

        for operators in (False, True):
            with Profiler(operators=operators) as profiler:
                loss = Net()(torch.ones(4))
                loss.register_hook(fail)
                with self.assertRaises(KeyError), region("failing"):
                    loss.backward()
                with region("next"):
                    launch()
            self.assertEqual(kernels(profiler)["next"], 1)
            self.assertEqual(profiler.summary()["runs"][0]["open_regions"], [])


class Names(Case):
    def test_the_loader_the_optimiser_and_collections_are_named(self) -> None:
        model = Net()
        optimizer = torch.optim.SGD(model.parameters())
        with Profiler() as profiler:
            for batch in torch.utils.data.DataLoader(torch.ones(2, 4)):
                model(batch).backward()
                optimizer.step()
            gc.collect()
        self.assertEqual(calls(profiler), {LOADER: 3, "Optimizer.step#SGD.step": 2})
        self.assertIn(2, [it["generation"] for it in arguments(profiler, "garbage collection")])

    def test_a_collective_has_its_size(self) -> None:
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        store = Path("store").absolute().as_uri()
        torch.distributed.init_process_group("gloo", store, rank=0, world_size=1)
        with Profiler() as profiler:
            torch.distributed.all_reduce(torch.ones(250, dtype=torch.float64))
            torch.distributed.destroy_process_group()
        self.assertEqual(arguments(profiler, "gloo:all_reduce")[0]["bytes"], 2000)

    def test_a_slow_loader_is_found_with_nothing_marked(self) -> None:
        def load_slowly(batch: Any) -> Any:
            time.sleep(0.02)
            return batch

        with Profiler() as profiler:
            for _ in torch.utils.data.DataLoader(range(12), collate_fn=load_slowly):
                launch(1_000_000)
        kinds = [it["kind"] for it in profiler.findings() if it["subject"] == LOADER]
        self.assertEqual([it for it in kinds if it != "outliers"], ["data_loader"])

    def test_pytorchs_profiler_and_ours_both_see_ranges(self) -> None:
        with Profiler(operators=True) as profiler:
            activities = [torch.profiler.ProfilerActivity.CPU]
            with torch.profiler.profile(activities=activities) as theirs, record_function("both"):
                torch.ones(2).neg()
        self.assertLessEqual({"both", "aten::neg"}, {event.name for event in theirs.events()})
        self.assertEqual(calls(profiler)["both/aten::neg"], 1)


class UnderRun(Case):
    def test_an_unchanged_script_is_hooked_without_the_package(self) -> None:
        script = """
            import importlib.util, torch, models
            assert importlib.util.find_spec("rocprof") is None
            with torch.profiler.record_function("step"):
                models.backward_on_autograds_thread()
            model = models.Net()
            for batch in torch.utils.data.DataLoader(torch.ones(4, 4), num_workers=2):
                model(batch)
        """
        self.run_script(script, "--operators", search_path=(TESTS, TESTS / "pytorch"))
        self.assertEqual(len(os.listdir("out")), 1, "a loader's workers write no captures")
        found = kernels(Profile("out"))
        self.assertEqual(found.pop("Net/blocks.1/Launch"), 4)
        self.assertEqual([found["step/Nest"], found["step"]], [1, 1])

    def test_start_and_stop_bound_the_recording(self) -> None:
        # A CPU build has no CUDA runtime, so the script brings one.
        script = """
            import types, torch, rocprof
            runtime = types.SimpleNamespace(cudaProfilerStart=int, cudaProfilerStop=int)
            torch._C._cudart, torch.cuda.profiler.cudart = runtime, lambda: runtime
            torch.cuda.profiler.check_error = bool
            hooks = __import__("_rocprof_pytorch.hooks").hooks
            hooks.profilers.obey_start_and_stop(hooks._hooks.native)
            for step in range(4):
                if step == 1:
                    torch.cuda.profiler.start()
                with rocprof.region(f"step {step}"):
                    pass
                if step == 2:
                    torch.cuda.profiler.stop()
        """
        self.run_script(script, "--paused")
        self.assertEqual(calls(Profile("out")), {"step 1": 1, "step 2": 1})
