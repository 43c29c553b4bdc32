"""`torch.compile`, with a back end that needs no C++ compiler."""

import time
from typing import Any

import torch
from support import Case, arguments, calls, events

import rocprof
from rocprof import Profiler, region


class Compile(Case):
    def setUp(self) -> None:
        super().setUp()
        torch.compiler.reset()
        self.graphs = 0

    def backend(self, graph: Any, _inputs: object) -> Any:
        self.graphs += 1
        return graph.forward

    def test_markers_break_no_graph_and_a_profile_recompiles_nothing(self) -> None:
        class Layer(torch.nn.Linear):  # type: ignore[misc]
            @region
            def forward(self, batch: Any) -> Any:
                with region("inside", rows=len(batch)):
                    rocprof.mark("reached", recording=rocprof.is_recording())
                    rocprof.plot("rows", len(batch))
                    return super().forward(batch).relu()

        model = torch.nn.Sequential(Layer(4, 4), Layer(4, 4))
        compiled = torch.compile(model, backend=self.backend, fullgraph=True)
        batch = torch.ones(4)
        expected = compiled(batch)
        with Profiler(operators=True) as profiler, region("step"):
            self.assertTrue(compiled(batch).equal(expected))
        compiled(batch)
        self.assertEqual(self.graphs, 1)
        self.assertEqual(sum(it for path, it in calls(profiler).items() if "relu" in path[-4:]), 2)

    def test_a_compiled_backward_pass_has_its_operators(self) -> None:
        compiled = torch.compile(lambda it: it.sin().sum(), backend="aot_eager")
        with Profiler(operators=True) as profiler:
            compiled(torch.ones(4, requires_grad=True)).backward()
        kinds = {it["path"][-1]["name"]: it["path"][-1]["kind"] for it in events(profiler, "End")}
        self.assertEqual([kinds["aten::sin"], kinds["aten::cos"]], ["Operator", "Backward"])

    def test_the_hooks_are_not_compiled_around_a_graph_break(self) -> None:
        model = torch.nn.Linear(4, 4)

        def step(batch: Any) -> None:
            with region("inside"):
                model(batch).sum().backward()
                batch.neg()

        torch.compile(step, backend=self.backend)(torch.ones(4))
        without_profile, self.graphs = self.graphs, 0
        torch.compiler.reset()
        with Profiler(operators=True) as profiler:
            torch.compile(step, backend=self.backend)(torch.ones(4))
        self.assertEqual((self.graphs, without_profile), (2, 2))
        functions = [it["function"] for it in arguments(profiler, "torch.compile")]
        self.assertEqual([it for it in functions if "_pytorch/" in it], [])

    def test_marked_functions_are_not_taken_for_one_another(self) -> None:
        with Profiler() as profiler:
            for function in [lambda it: it.sin(), lambda it: it.cos()]:
                torch.compile(region(function), backend=self.backend)(torch.ones(1))
        self.assertEqual(calls(profiler)["torch.compile"], 2)

    def test_a_late_recompilation_is_a_finding_and_an_early_one_is_not(self) -> None:
        def scale(batch: Any) -> Any:
            return batch * 2

        for late_step, expected in [(1, 0), (25, 1)]:
            torch.compiler.reset()
            compiled = torch.compile(scale, backend=self.backend, dynamic=False)
            with Profiler(operators=True) as profiler:
                for step in range(40):
                    with region("step"):
                        compiled(torch.ones(2 + (step == late_step)))
                        time.sleep(0.001)
            findings = profiler.findings(step="step", warm_up=5)
            found = [it for it in findings if it["kind"] == "recompilation"]
            self.assertEqual(len(found), expected)
        self.assertIn("scale (", " ".join(found[0]["evidence"]))
        self.assertFalse([it for it in calls(profiler) if "compile" in it and "aten::" in it])
