"""Checks the hooks for PyTorch on a small GPT-2, against PyTorch's own profiler.

    python3 transformer.py [CASE...]

It needs the `rocprof` package and `transformers`. Each case runs in a process of its own, prints
its figures, and goes on after a failed check. Without a GPU, the checks of kernels are left out.
`eager` and `compiled` compare times, so they need the GPU to themselves.
"""

import os
import subprocess
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
import transformers

STEPS = 5
ROUNDS = 4
HAS_GPU = torch.cuda.is_available()
DEVICE = "cuda" if HAS_GPU else "cpu"
LAYER = "transformer.h.1.mlp.c_fc"
PASSES = ("forward", "backward")
COLUMNS = ("kernels", "gpu_ns")
EVALUATION = "autograd::engine::evaluate_function"

Marker = Callable[[str], AbstractContextManager[Any]]
failures: list[str] = []


def check(holds: object, claim: str, *, needs_gpu: bool = False) -> None:
    verdict = "left out" if needs_gpu and not HAS_GPU else "ok" if holds else "FAILED"
    print(f"  {verdict}: {claim}", flush=True)
    if verdict == "FAILED":
        failures.append(claim)


def synchronize() -> None:
    if HAS_GPU:
        torch.cuda.synchronize()


class Training:
    def __init__(self, marker: Marker, layers: int = 2) -> None:
        width, length, batch = (1024, 512, 16) if HAS_GPU else (32, 8, 2)
        config = transformers.GPT2Config(
            n_layer=layers, n_embd=width, n_head=16, vocab_size=8 * width, use_cache=False
        )
        config.bos_token_id = config.eos_token_id = 0
        self.marker = marker
        self.model = transformers.GPT2LMHeadModel(config).to(DEVICE, torch.bfloat16).train()
        # Otherwise it logs a warning, which breaks the graph.
        self.model.loss_type = "ForCausalLM"
        self.words = torch.randint(config.vocab_size, (batch, length), device=DEVICE)
        self.use(self.model)

    def use(self, model: Any, **options: Any) -> None:
        self.forward = model
        self.optimizer = torch.optim.AdamW(model.parameters(), **options)

    def step(self) -> None:
        with self.marker("step"):
            with self.marker("forward"):
                loss = self.forward(self.words, labels=self.words).loss
            with self.marker("backward"):
                loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()

    def run(self, steps: int = STEPS) -> None:
        for _ in range(steps):
            self.step()
        synchronize()


class Tree:
    """A profile's paths, each with its own calls, kernels and GPU time, and its other tables."""

    def __init__(self, profile: Any) -> None:
        table = profile.tree()
        self.notes = table.notes
        summary = profile.summary(whole_run=True)
        self.operators = {row["name"]: row for row in summary.operators}
        self.modules = {row["name"]: row for row in summary.modules}
        self.calls = Counter({row["path"]: row["calls"] or 0 for row in table})
        self.kernels: Counter[str] = Counter()
        self.nanos: Counter[str] = Counter()
        for row in table:
            for own, column in [(self.kernels, "kernels"), (self.nanos, "gpu_ns")]:
                own[row["path"]] += row[column] or 0
                if "/" in row["path"]:
                    own[row["path"].rpartition("/")[0]] -= row[column] or 0

    def time(self, *parts: str) -> int:
        """The GPU time of the paths that have all these parts."""
        return sum(it for path, it in self.nanos.items() if all(part in path for part in parts))

    def by_operator(self, phase: str) -> list[Counter[str]]:
        rows = self.operators.items()
        return [Counter({name: it[f"{phase}_{key}"] for name, it in rows}) for key in COLUMNS]

    def check_step(self, least_ratio: float = 1.2) -> None:
        whole, forward = max(self.time(), 1), max(self.time("step/forward"), 1)
        share, ratio = self.time("step") / whole, self.time("step/backward") / forward
        claim = f"{share:.2%} of {whole / 1e6:.1f} ms of GPU time has a region"
        check(share > 0.99, claim, needs_gpu=True)
        claim = f"backward has {ratio:.2f} times the GPU time of forward"
        check(least_ratio < ratio < 4.5, claim, needs_gpu=True)
        check(self.calls["step/backward"] == STEPS, f"{STEPS} steps were recorded")
        print(f"  notes: {self.notes}")


def record(training: Training, run: Callable[[], None] | None = None, **options: object) -> Tree:
    import rocprof

    with rocprof.Profiler(output="run.rocprof", **options) as profiler:
        (run or training.run)()
    return Tree(profiler)


def marked_training(layers: int = 2) -> Training:
    import rocprof

    return Training(rocprof.region, layers)


def their_events(training: Training) -> list[Any]:
    with torch.profiler.profile() as profiler:
        training.run()
    return list(profiler.events())


def own_kernels(event: Any) -> list[Any]:
    # A call of the runtime whose id happens to be an operator's is given that one's kernels too.
    kernels = [] if event.name.startswith("cu") else event.kernels
    return [it for it in kernels if not it.name.startswith(("Memcpy", "Memset"))]


def compare(what: str, ours: list[Counter[str]], theirs: list[Counter[str]]) -> None:
    """Each side is the counts of kernels by operator, and their nanoseconds."""
    (counts, nanos), (their_counts, their_nanos) = ours, theirs
    whole, worst = max(their_nanos.total(), 1), 0.0
    for name in sorted(+counts | +their_counts, key=lambda name: -their_nanos[name]):
        error = nanos[name] / max(their_nanos[name], 1) - 1
        is_large = their_nanos[name] > whole / 50
        worst = max(worst, abs(error) * is_large)
        if is_large or counts[name] != their_counts[name]:
            times = f"{nanos[name] / 1e3:9.0f} us {error:+7.1%}"
            print(f"    {counts[name]:4} {their_counts[name]:4} {times}  {name[:70]}")
    claim = f"{counts.total()} kernels of {len(+counts)} {what} are counted as torch.profiler does"
    check(+counts == +their_counts and counts.total(), claim, needs_gpu=True)
    error = nanos.total() / whole - 1
    check(abs(error) < 0.03, f"their time differs by {error:+.2%}", needs_gpu=True)
    check(worst < 0.03, f"each with 2% of the time is within {worst:.2%}", needs_gpu=True)


def their_kernels(events: list[Any]) -> dict[str, list[Counter[str]]]:
    """PyTorch's profiler links a node of the backward pass to its operator by a sequence number."""
    makers = {}
    for event in sorted(events, key=lambda event: event.time_range.start):
        if event.name.startswith("aten::") and event.sequence_nr >= 0:
            makers[event.sequence_nr] = event.name
    found: dict[str, list[Counter[str]]] = {it: [Counter(), Counter()] for it in PASSES}
    for event in events:
        node, name = node_of(event), event.name
        # A compiled backward pass is one node, whose operators keep their own names.
        if node and "CompiledFunction" not in node.name:
            name = makers.get(node.sequence_nr, node.name.split(":")[-1].strip())
        counts, nanos = found["backward" if node else "forward"]
        counts[name] += len(own_kernels(event))
        nanos[name] += round(1e3 * sum(it.duration for it in own_kernels(event)))
    return found


def node_of(event: Any) -> Any:
    while event and not event.name.startswith(EVALUATION):
        event = event.cpu_parent
    return event


def least(rounds: list[list[Counter[str]]]) -> list[Counter[str]]:
    """The last round's counts, and each operator's least time, as other processes add to some."""
    counts = rounds[-1][0]
    return [counts, Counter({name: min(nanos[name] for _, nanos in rounds) for name in counts})]


def compare_operators(training: Training) -> None:
    """PyTorch's profiler goes last, as it never lets go of CUPTI."""
    trees = [record(training, operators=True) for _ in range(ROUNDS)]
    events = [their_events(training) for _ in range(ROUNDS)]
    theirs = [their_kernels(it) for it in events]
    for phase in PASSES:
        ours = least([tree.by_operator(phase) for tree in trees])
        compare(f"operators, {phase},", ours, least([it[phase] for it in theirs]))
    products = sum(it.name == "aten::addmm" and not node_of(it) for it in events[-1])
    found = trees[-1].operators.get("aten::addmm", {}).get("calls", 0)
    check(found == products, f"aten::addmm has {found} calls, and {products} in torch.profiler")


def check_modules(tree: Tree) -> None:
    for phase in PASSES:
        nanos = tree.modules[LAYER][f"{phase}_{'gpu' if HAS_GPU else 'host'}_ns"]
        rate = tree.modules[LAYER].get(f"{phase}_flops_per_second") or 0
        check(nanos and rate, f"{LAYER}, {phase}: {nanos / 1e3:.0f} us, {rate / 1e12:.3g} TFLOP/s")


def eager() -> None:
    training = marked_training()
    training.run(3)
    tree = record(training, operators=True)
    tree.check_step()
    check_modules(tree)
    compare_operators(training)


def default() -> None:
    training = marked_training()
    training.run(3)
    tree = record(training)
    tree.check_step()
    check(tree.calls["step/Optimizer.step#AdamW.step"] == STEPS, "the optimiser's steps are named")
    check(not any("aten::" in name for name in tree.operators), "there are no operators")


def compiled() -> None:
    from torch._dynamo.utils import counters

    import rocprof

    training = marked_training(layers=1)

    @rocprof.region
    def forward(words: Any, labels: Any) -> Any:
        with rocprof.region("inside", words=words.numel()):
            rocprof.mark("compiled away")
            return training.model(words, labels=labels)

    training.forward = torch.compile(forward, backend="inductor" if HAS_GPU else "aot_eager")
    training.run(3)
    breaks = list(counters["graph_break"])
    check(not any("rocprof" in it for it in breaks), f"no marker broke the graph: {breaks}")
    compilations = counters["frames"]["total"]
    tree = record(training, operators=True)
    check(counters["frames"]["total"] == compilations, "starting the profile recompiled nothing")
    tree.check_step()
    compare_operators(training)


def checkpointing() -> None:
    training = marked_training()
    for is_reentrant in (False, True):
        print(f"  use_reentrant={is_reentrant}")
        training.model.gradient_checkpointing_enable({"use_reentrant": is_reentrant})
        training.run(2)
        tree = record(training, operators=True)
        tree.check_step()
        check_modules(tree)
        share = tree.time("step/backward/recompute") / max(tree.time("step/forward"), 1)
        check(0.3 < share < 1, f"recomputing takes {share:.2f} of forward's time", needs_gpu=True)
        calls = tree.modules[LAYER]["calls"]
        check(calls == 2 * STEPS, f"{LAYER} runs forward {calls} times")


def graphs() -> None:
    """A graph of the whole step, and a model whose forward and backward passes are two graphs."""
    import rocprof

    if not HAS_GPU:
        return check(False, "CUDA graphs", needs_gpu=True)
    training = marked_training()
    parts = [block.mlp for block in training.model.transformer.h]
    model = torch.nn.Sequential(*parts)
    batch = torch.randn(8192, 1024, device=DEVICE, dtype=torch.bfloat16, requires_grad=True)

    def step() -> None:
        with rocprof.region("step"):
            with rocprof.region("forward"):
                loss = model(batch).sum()
            with rocprof.region("backward"):
                loss.backward()

    graph, side = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    synchronize()
    with rocprof.Profiler(output="run.rocprof", operators=True) as profiler:
        with torch.cuda.graph(graph, stream=side):
            step()
        for _ in range(STEPS):
            with rocprof.region("replay"):
                graph.replay()
        synchronize()
    tree = Tree(profiler)
    share = tree.time("replay") / max(tree.time(), 1)
    check(share > 0.99, f"replays of a graph captured while recording have {share:.2%} of the time")

    model = torch.cuda.make_graphed_callables(model, (batch.detach().requires_grad_(),))
    training.step = step  # type: ignore[method-assign]
    training.run(2)
    record(training, operators=True).check_step()


def distributed(wrap: Callable[[Any], Any], expected: str) -> None:
    backend = "nccl" if HAS_GPU else "gloo"
    store = f"file://{os.getcwd()}/store"
    torch.distributed.init_process_group(backend, store, rank=0, world_size=1)
    training = marked_training()
    training.use(wrap(training.model))
    training.run(3)

    def run() -> None:
        training.run()
        torch.distributed.all_reduce(torch.empty(1000, device=DEVICE))
        synchronize()

    for operators in (False, True):
        print(f"  operators={operators}")
        tree = record(training, run, operators=operators)
        tree.check_step()
        named = {it.rpartition("/")[2] for it in tree.calls if it.startswith("step/backward/")}
        check(any(expected in it for it in named), f"backward has {expected}", needs_gpu=True)
        check(any(f"{backend}:all_reduce" in it for it in tree.calls), "a collective is named")
    check_modules(tree)
    torch.distributed.destroy_process_group()


def ddp() -> None:
    distributed(torch.nn.parallel.DistributedDataParallel, ":all_reduce")


def fsdp() -> None:
    from torch.distributed.fsdp import fully_shard

    def shard(model: Any) -> Any:
        for block in model.transformer.h:
            fully_shard(block)
        return fully_shard(model)

    distributed(shard, "FSDP::pre_backward")


def unchanged_script() -> None:
    """Knows nothing of rocprof."""
    training = Training(torch.cuda.nvtx.range if HAS_GPU else torch.profiler.record_function)
    training.run(3)
    if HAS_GPU:
        torch.cuda.profiler.start()
    training.run()
    if HAS_GPU:
        torch.cuda.profiler.stop()
    training.run(2 * HAS_GPU)


def script_with_torch_profiler() -> None:
    training = Training(torch.profiler.record_function)
    training.run(3)
    kernels = sum(len(own_kernels(event)) for event in their_events(training))
    check(kernels > 100 * STEPS, f"torch.profiler saw {kernels} kernels", needs_gpu=True)
    with torch.profiler.record_function("afterwards"):
        training.run(1)


def under_run(script: Callable[[], None], *flags: str) -> tuple[Tree, str]:
    import rocprof

    command = ["rocprof-rs", "run", "--quiet", "-o", "run.rocprof", *flags, "--"]
    command += [sys.executable, __file__, "--child", script.__name__]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True)
    print(done.stderr[-1500:])
    check(done.returncode == 0, f"the script's status is {done.returncode}")
    return Tree(rocprof.Profile("run.rocprof")), done.stderr


def unchanged() -> None:
    tree, _ = under_run(unchanged_script, "--operators", *["--paused"] * HAS_GPU)
    tree.calls["step/backward"] -= 3 * (not HAS_GPU)
    tree.check_step()
    check_modules(tree)


def torch_profiler() -> None:
    tree, messages = under_run(script_with_torch_profiler)
    check("torch.profiler is starting" in messages, "there is a notice", needs_gpu=True)
    check(tree.time("step/backward"), "rocprof has the steps before it", needs_gpu=True)
    nanos = tree.time("afterwards")
    claim = f"the step after it has {nanos / 1e6:.1f} ms of GPU time, or a note says why not"
    check(nanos or any("CUPTI" in it for it in tree.notes), claim, needs_gpu=True)
    print(f"  notes: {tree.notes}")


CASES = [default, eager, compiled, checkpointing, graphs, ddp, fsdp, unchanged, torch_profiler]


def run_in_this_process(name: str) -> bool:
    transformers.logging.set_verbosity_error()
    try:
        globals()[name]()
    except Exception:
        check(False, traceback.format_exc()[-1500:])
    return not failures


def run_case(name: str) -> bool:
    began = time.monotonic()
    print(f"{name}: PyTorch {torch.__version__} on {DEVICE}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        has_passed = run_in_this_process(name)
    print(f"{name}: {'passed' if has_passed else 'FAILED'} in {time.monotonic() - began:.0f} s\n")
    return has_passed


def main() -> None:
    known = [case.__name__ for case in CASES]
    if sys.argv[1:2] == ["--child"]:
        sys.exit(not run_in_this_process(sys.argv[2]))
    if unknown := set(sys.argv[1:]) - set(known):
        sys.exit(f"there is no case {', '.join(unknown)}: there are {', '.join(known)}")
    if len(sys.argv) == 2:
        sys.exit(not run_case(sys.argv[1]))
    cases = sys.argv[1:] or known
    sys.exit(any([subprocess.run([sys.executable, __file__, it]).returncode for it in cases]))


if __name__ == "__main__":
    main()
