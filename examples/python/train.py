"""Trains a small transformer in PyTorch, with the habits that leave a GPU idle.

rocprof-rs run -o train.rocprof -- python3 train.py [STEPS]
rocprof-rs report train.rocprof -o train.html
"""

import io
import sys

import torch
from torch.cuda import nvtx

WIDTH, LENGTH, BATCH, WORDS = 1024, 256, 32, 8192


def load() -> torch.Tensor:
    with nvtx.range("decode"):
        noise = torch.rand(BATCH, LENGTH, 96)
        return (noise.mean(dim=2) * WORDS).long()


def main() -> None:
    layers = [torch.nn.TransformerEncoderLayer(WIDTH, 16, batch_first=True) for _ in range(3)]
    ends = torch.nn.Embedding(WORDS, WIDTH), torch.nn.Linear(WIDTH, WORDS)
    model = torch.nn.Sequential(ends[0], *layers, ends[1]).cuda().bfloat16()
    optimizer = torch.optim.AdamW(model.parameters())

    for step in range(int(sys.argv[1]) if sys.argv[1:] else 200):
        with nvtx.range("step"):
            with nvtx.range("load"):
                words = load().cuda()
            with nvtx.range("forward"):
                loss = torch.nn.functional.cross_entropy(model(words).flatten(0, 1), words.ravel())
            with nvtx.range("backward"):
                optimizer.zero_grad()
                loss.backward()
            with nvtx.range("update"):
                optimizer.step()
            with nvtx.range("log"):
                print(f"step {step}: loss {loss.item():.3f}")
            if step % 64 == 63:
                with nvtx.range("checkpoint"):
                    torch.save(model.state_dict(), io.BytesIO())


if __name__ == "__main__":
    main()
