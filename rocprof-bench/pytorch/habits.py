"""Programs with one fault each. With `is_fixed`, each has the change that its finding advises."""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.cuda import nvtx
from workloads import Decoding, Step, Training, as_graph


def resnet(depth: int) -> Any:
    import torchvision

    with torch.device("cuda"):
        return torchvision.models.get_model(f"resnet{depth}").to(memory_format=torch.channels_last)


def gpt2_training(is_fixed: bool) -> Step:
    training = Training(batch=2, length=128, capturable=is_fixed)
    return as_graph(training.step) if is_fixed else training.step


def llama_decoding(is_fixed: bool) -> Step:
    decoding = Decoding()
    return decoding.reading_each_token(as_graph(decoding.advance) if is_fixed else decoding.advance)


def llama_streaming(is_fixed: bool) -> Step:
    """Decodes from a graph, and turns each token into text at once or a step later."""
    from tokenizers import Tokenizer, models

    decoding = Decoding()
    advance = as_graph(decoding.advance)
    words = {f"word{token}": token for token in range(decoding.model.config.vocab_size)}
    tokenizer = Tokenizer(models.WordLevel(words, "word0"))
    text = [1] * 4000
    slots = itertools.cycle([(decoding.token.cpu().pin_memory(), torch.cuda.Event()) for _ in "ab"])
    pending = [next(slots)] if is_fixed else []

    def step() -> None:
        with nvtx.range("model"):
            decoding.make_room()
            advance()
        with nvtx.range("sample"):
            token, copied = next(slots)
            token.copy_(decoding.token, non_blocking=True)
            copied.record()
            pending.append((token, copied))
            token, copied = pending.pop(0)
            copied.synchronize()
        with nvtx.range("detokenize"):
            text[:] = [*text[1:], int(token)]
            tokenizer.decode(text)

    return step


def resnet_training(is_fixed: bool) -> Step:
    """Loads and augments its images on the training thread, or in workers."""
    from torchvision import datasets, transforms

    augment = transforms.Compose([transforms.RandomResizedCrop(224), transforms.ToTensor()])
    images = datasets.FakeData(100_000, transform=augment)
    workers = {"num_workers": 10, "prefetch_factor": 1} if is_fixed else {}
    batches = iter(torch.utils.data.DataLoader(images, 64, pin_memory=True, **workers))
    model = resnet(101)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)

    def step() -> None:
        with nvtx.range("load"):
            inputs, labels = (part.cuda(non_blocking=True) for part in next(batches))
        with nvtx.range("learn"):
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
            optimizer.zero_grad()

    return step


def resnet_inference(is_fixed: bool) -> Step:
    """Uploads each batch on the kernels' stream, or on another."""
    model = resnet(18).bfloat16().eval().requires_grad_(False)
    host = torch.randn(512, 3, 224, 224).pin_memory()
    main = torch.cuda.current_stream()
    uploads = torch.cuda.Stream() if is_fixed else main
    slots = itertools.cycle([(host.cuda(), torch.cuda.Event()) for _ in "ab"])

    def step() -> None:
        inputs, is_free = next(slots)
        with nvtx.range("upload"), torch.cuda.stream(uploads):
            uploads.wait_event(is_free)
            inputs.copy_(host, non_blocking=True)
        with nvtx.range("model"):
            main.wait_stream(uploads)
            model(inputs.bfloat16())
            is_free.record()

    return step


def bert_inference(is_fixed: bool) -> Step:
    """Waits for the GPU after each layer, as code that once timed them does."""
    from transformers import BertConfig, BertModel

    with torch.device("cuda"):
        model = BertModel(BertConfig()).bfloat16().eval().requires_grad_(False)
    if not is_fixed:
        for module in model.encoder.modules():
            if isinstance(module, torch.nn.Linear):
                module.register_forward_hook(lambda *_: torch.cuda.synchronize())
    tokens = torch.randint(30_000, (32, 512), device="cuda")
    return lambda: model(tokens)


def token_sampling(is_fixed: bool) -> Step:
    """PyTorch's softmax gives each row one workgroup, where its reductions use the whole GPU."""
    logits = torch.randn(8, 1 << 24, device="cuda")
    if is_fixed:
        return lambda: (logits - logits.logsumexp(-1, keepdim=True)).exp_()
    return lambda: logits.softmax(-1)


def triton_product(is_fixed: bool) -> Step:
    """PyTorch's Triton kernel for sparse products, with more or fewer threads for each tile."""
    from torch.sparse._triton_ops import bsr_dense_addmm

    dense = torch.randn(4096, 4096, device="cuda", dtype=torch.bfloat16)
    sparse, out = dense.to_sparse_bsr(128), torch.empty_like(dense)
    meta = {"GROUP_SIZE_ROW": 4, "SPLIT_N": 32, "num_stages": 2, "num_warps": 8 if is_fixed else 2}
    return lambda: bsr_dense_addmm(dense, sparse, dense, beta=0, out=out, meta=meta)


def tuned_training(_: bool) -> Step:
    return Training(batch=8, length=1024, layers=12, fused=True).step


PROGRAMS: dict[str, Callable[[bool], Step]] = {
    program.__name__: program
    for program in (
        gpt2_training,
        llama_decoding,
        llama_streaming,
        resnet_training,
        resnet_inference,
        bert_inference,
        token_sampling,
        triton_product,
        tuned_training,
    )
}
