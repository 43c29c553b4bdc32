"""Trains a small model, with NVTX ranges. With `--count`, prints torch.profiler's kernel counts."""

import collections
import json
import sys
import tempfile

import torch
from torch.cuda import nvtx


def train():
    torch.manual_seed(0)
    layers = [torch.nn.Linear(256, 512), torch.nn.ReLU(), torch.nn.Linear(512, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(20):
        with nvtx.range("step"):
            with nvtx.range("load"):
                inputs, labels = torch.randn(64, 256).cuda(), torch.randint(10, (64,)).cuda()
            with nvtx.range("forward"):
                loss = torch.nn.functional.cross_entropy(model(inputs), labels)
            with nvtx.range("backward"):
                optimizer.zero_grad()
                loss.backward()
            with nvtx.range("update"):
                optimizer.step()
    torch.cuda.synchronize()


if sys.argv[1:] == ["--count"]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        train()
    with tempfile.TemporaryDirectory() as folder:
        profile.export_chrome_trace(f"{folder}/trace.json")
        with open(f"{folder}/trace.json") as written:
            events = json.load(written)["traceEvents"]
    print(json.dumps(collections.Counter(it["name"] for it in events if it.get("cat") == "kernel")))
else:
    train()
