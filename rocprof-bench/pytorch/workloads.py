"""Models of Hugging Face's with random weights. Each function returns one that runs a step."""

from collections.abc import Callable
from typing import Any

import torch
from torch.cuda import nvtx

Step = Callable[[], object]

VOCABULARY = 32_000
CONTEXT = 512


def gpt2(layers: int = 6) -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    with torch.device("cuda"):
        return GPT2LMHeadModel(GPT2Config(n_layer=layers)).bfloat16().train()


def llama(layers: int = 8) -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        hidden_size=1024,
        intermediate_size=4096,
        num_hidden_layers=layers,
        num_attention_heads=16,
        vocab_size=VOCABULARY,
    )
    # cuDNN's attention plans anew for each length of the cache, which takes longer than a token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.device("cuda"):
        return LlamaForCausalLM(config).bfloat16().eval().requires_grad_(False)


def as_graph(step: Step) -> Step:
    """Captures `step`, whose tensors must stay where they are."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()

    def replay(keep_alive: Step = step) -> None:
        graph.replay()

    return replay


class Training:
    """GPT-2 with AdamW, on one batch."""

    def __init__(self, batch: int = 8, length: int = 512, layers: int = 6, **adam: bool) -> None:
        self.model = gpt2(layers)
        self.forward = self.model
        self.optimizer = torch.optim.AdamW(self.model.parameters(), 1e-4, **adam)
        self.tokens = torch.randint(VOCABULARY, (batch, length), device="cuda")

    def step(self) -> Any:
        with nvtx.range("forward"):
            loss = self.forward(input_ids=self.tokens, labels=self.tokens).loss
        with nvtx.range("backward"):
            loss.backward()
        with nvtx.range("optimizer"):
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
        return loss


class Decoding:
    """Llama with a static cache, which starts again when it is full."""

    def __init__(self, layers: int = 8) -> None:
        from transformers import StaticCache

        self.model = llama(layers)
        self.cache = StaticCache(config=self.model.config, max_cache_len=CONTEXT)
        self.token = torch.ones(1, 1, dtype=torch.long, device="cuda")
        self.position = torch.zeros_like(self.token)
        self.tokens = 0

    def predict(self) -> Any:
        arguments = {"past_key_values": self.cache, "position_ids": self.position}
        return self.model(self.token, use_cache=True, **arguments).logits.argmax(-1)

    def advance(self, token: Any = None) -> None:
        self.token.copy_(self.predict() if token is None else token)
        self.position.add_(1)

    def make_room(self) -> None:
        self.tokens += 1
        if self.tokens % (CONTEXT - 16) == 0:
            self.cache.reset()
            self.position.zero_()

    def reading_each_token(self, advance: Step) -> Step:
        def step() -> None:
            with nvtx.range("model"):
                self.make_room()
                advance()
            with nvtx.range("sample"):
                self.token.item()

        return step


def train() -> Step:
    training = Training(length=256)
    return lambda: training.step().item()


def train_compiled() -> Step:
    training = Training(length=256)
    training.forward = torch.compile(training.model)
    return lambda: training.step().item()


def generate() -> Step:
    """A step is a whole call, of four tokens."""
    model, prompt = llama(), torch.randint(5, VOCABULARY, (1, 64), device="cuda")
    settings = {"max_new_tokens": 4, "min_new_tokens": 4, "do_sample": False, "pad_token_id": 0}
    return lambda: model.generate(prompt, **settings)


def graph() -> Step:
    decoding = Decoding(layers=3)
    return decoding.reading_each_token(as_graph(decoding.advance))


def reduce_overhead() -> Step:
    decoding = Decoding(layers=6)
    decoding.advance()
    for tensor in (decoding.token, decoding.position):
        torch._dynamo.mark_static_address(tensor)
    predict = torch.compile(decoding.predict, mode="reduce-overhead")

    def advance() -> None:
        torch.compiler.cudagraph_mark_step_begin()
        with torch.no_grad():
            decoding.advance(predict())

    return decoding.reading_each_token(advance)


WORKLOADS: dict[str, Callable[[], Step]] = {
    workload.__name__: workload
    for workload in (train, train_compiled, generate, graph, reduce_overhead)
}
