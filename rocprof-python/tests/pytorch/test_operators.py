"""Operators and modules, which are recorded on request."""

from collections import Counter
from typing import Any

import torch
from models import Block, Launch, Net
from support import Case, arguments, calls, kernels
from torch.utils.checkpoint import checkpoint

from rocprof import Profiler, region


def train(forward: Any) -> Profiler:
    batch = torch.ones(3, 4, requires_grad=True)
    with Profiler(operators=True) as profiler:
        with region("forward"):
            loss = forward(batch)
        with region("backward"):
            loss.backward()
    return profiler


class Operators(Case):
    def test_a_backward_kernel_has_its_forward_operator_and_module(self) -> None:
        profiler = train(Net())
        paths = [
            f"{phase}/blocks.{it}/Launch" for it in "01" for phase in ("forward/Net", "backward")
        ]
        self.assertEqual(kernels(profiler), dict.fromkeys(paths, 1))
        found = calls(profiler)
        self.assertEqual(found["backward/blocks.1.linear/aten::addmm/aten::mm"], 2)
        # The engine sums the bias's gradient after the node has returned.
        self.assertEqual(found["backward/blocks.1.linear/aten::addmm/aten::sum"], 1)
        described = [(it["shapes"], it["types"]) for it in arguments(profiler, "aten::addmm")]
        types = "float32, float32, float32, Scalar, Scalar"
        self.assertEqual(described, [("[[4], [3, 4], [4, 4], [], []]", types)] * 4)

    def test_inputs_and_calls_are_those_that_pytorchs_profiler_sees(self) -> None:
        def work() -> None:
            image = torch.ones(1, 2, 5, 5, dtype=torch.bfloat16)
            torch.conv2d(image, image[:, :, :3, :3], stride=2, padding=(1, 0))
            torch.cat([image, image]).add(1.5, alpha=2)
            torch.ones(2, 1, 2, 1, 2, 1, 3).tril()

        with Profiler(operators=True) as profiler:
            work()
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], record_shapes=True
        ) as theirs:
            work()
        counts = Counter(event.name for event in theirs.events())
        ours = {row["name"]: row["calls"] for row in profiler.summary(by="operator")}
        self.assertEqual(ours, {name: counts[name] for name in ours})
        for name in ["aten::convolution", "aten::add", "aten::tril"]:
            (event,) = [it for it in theirs.events() if it.name == name]
            self.assertEqual(arguments(profiler, name)[0]["shapes"], str(event.input_shapes))
        (convolution,) = arguments(profiler, "aten::convolution")
        values = '["", "", "", "[2, 2]", "[1, 0]", "[1, 1]", "False", "[0, 0]", "1"]'
        self.assertEqual(convolution["values"], values)
        self.assertRegex(convolution["types"], "^bfloat16, bfloat16, None, ScalarList")
        (joined,) = arguments(profiler, "aten::cat")
        self.assertEqual(joined["shapes"], "[[[1, 2, 5, 5], [1, 2, 5, 5]], []]")

    def test_unusual_tensors_and_long_lists_do_no_harm(self) -> None:
        with Profiler(operators=True) as profiler:
            torch.eye(3).to_sparse().neg()
            torch.ones(2, device="meta").neg()
            torch.vmap(torch.neg)(torch.ones(2, 3))
            torch._foreach_add([torch.ones(100, 100)] * 500, 1)
            torch.ops.aten.index(torch.eye(3), [None, torch.tensor([1])])
        self.assertEqual(profiler.summary()["runs"][0]["losses"], [])
        self.assertEqual(
            arguments(profiler, "aten::_foreach_add")[0]["types"], "TensorList, Scalar"
        )

    def test_operators_follow_a_schedule_and_end_with_their_profile(self) -> None:
        model, batch = Net(), torch.ones(4)
        with Profiler(operators=True, schedule={"skip": 2, "record": 1}) as profiler:
            for _ in range(5):
                model(batch.neg())
                profiler.step()
        self.assertEqual([calls(profiler)[it] for it in ("aten::neg", "Net/aten::sum")], [1, 1])
        with Profiler() as profiler:
            model(batch).backward()
        self.assertEqual(calls(profiler), {})


class Modules(Case):
    def test_a_part_that_is_called_directly_has_its_whole_path(self) -> None:
        model = Net()
        profiler = train(lambda batch: model.blocks[1](batch).sum())
        self.assertEqual(
            list(kernels(profiler)), ["forward/blocks.1/Launch", "backward/blocks.1/Launch"]
        )

    def test_an_exception_leaves_the_module(self) -> None:
        model = Net()
        with Profiler(operators=True) as profiler:
            self.assertRaises(RuntimeError, model, torch.ones(5))
            Launch.apply(torch.ones(1))
        self.assertEqual(kernels(profiler), {"Launch": 1})

    def test_a_profile_that_ends_inside_a_module_leaves_nothing_behind(self) -> None:
        block, first = Block(), Profiler(operators=True).start()
        block.register_forward_hook(lambda *_: first.finish())
        block(torch.ones(4))
        profiler = train(lambda batch: Launch.apply(batch).sum())
        self.assertEqual(kernels(profiler), {"forward/Launch": 1, "backward/Launch": 1})

    def test_recomputation_is_forward_work_in_the_callers_region(self) -> None:
        def with_function(batch: Any) -> Any:
            return checkpoint(lambda it: Launch.apply(it).sin(), batch, use_reentrant=False).sum()

        expected = {"forward/Launch": 1, "backward/recompute/Launch": 1, "backward/Launch": 1}
        self.assertEqual(kernels(train(with_function)), expected)
        block = Block()
        for is_reentrant, outer in [(False, ""), (True, "CheckpointFunction/")]:
            profiler = train(
                lambda it, r=is_reentrant: checkpoint(block, it, use_reentrant=r).sum()
            )
            paths = [f"forward/{outer}Block", "backward/recompute/Block", "backward/Block"]
            self.assertEqual(kernels(profiler), {f"{path}/Launch": 1 for path in paths})
