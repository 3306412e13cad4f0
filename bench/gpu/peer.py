"""PyTorch's side: it makes the seeded models and their expected outputs, and times them. A worker runs this."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import transformers

from bench.gpu import gguf_file
from bench.gpu.cases import LLAMA_FILES, RESNET, STEPS, WHISPER, Model, Sizes

Tensors = dict[str, torch.Tensor]

# These are the rules of skiff bench.
WARM_UP_SECONDS, TIMED_SECONDS, LEAST_RUNS = 0.3, 2.0, 3
OUTPUTS = ("logits", "last_hidden_state", "pooler_output")


@contextmanager
def tuned_without_tf32() -> Iterator[None]:
    """Have cuDNN time its algorithms, and keep it from TF32, which has only 10 bits of each factor."""
    cudnn: Any = torch.backends.cudnn
    matmul = torch.backends.cuda.matmul
    if hasattr(cudnn, "conv"):  # from PyTorch 2.9 on
        changes: list[tuple[Any, str, Any]] = [(part, "fp32_precision", "ieee") for part in (cudnn.conv, matmul)]
    else:
        changes = [(part, "allow_tf32", False) for part in (cudnn, matmul)]
    changes.append((cudnn, "benchmark", True))
    before = [(part, name, getattr(part, name)) for part, name, _ in changes]
    try:
        for change in changes:
            setattr(*change)
        yield
    finally:
        for change in before:
            setattr(*change)


def save(path: Path, tensors: Tensors) -> None:
    arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in tensors.items()}
    np.savez(path, **arrays)


def inputs_of(model: Model, config: Any, batch: int) -> Tensors:
    if model.kind == RESNET:
        return {"pixel_values": torch.randn(batch, 3, model.length, model.length)}
    ids = torch.randint(config.vocab_size, (batch, model.length))
    if model.kind == WHISPER:
        features = torch.randn(batch, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": features, "decoder_input_ids": ids}
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    if model.kind == "BertModel":
        inputs["token_type_ids"] = torch.zeros_like(ids)
    return inputs


def calibrate(resnet: Any, images: torch.Tensor) -> None:
    """Give the batch norms statistics, and damp each block as training does. Otherwise float16 overflows."""
    for name, module in resnet.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            if name.endswith("layer.2.normalization"):
                module.weight.fill_(0.2)
    resnet.train()(images)
    resnet.eval()


def median_ms(run: Callable[[], object], runs: int) -> float:
    def repeat(seconds: float, least: int) -> list[float]:
        times: list[float] = []
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end or len(times) < least:
            run()
            times.append(time.perf_counter() - start)
        return times

    run()  # which may try cuDNN's algorithms
    repeat(0 if runs else WARM_UP_SECONDS, 0)
    return 1e3 * median(repeat(0, runs) if runs else repeat(TIMED_SECONDS, LEAST_RUNS))


class Peer:
    def __init__(self, sizes: Sizes, folder: Path, gpu_index: int) -> None:
        self.sizes, self.folder = sizes, folder
        self.device = torch.device(f"cuda:{gpu_index}" if torch.cuda.is_available() else "cpu")
        torch.set_grad_enabled(False)

    def describe(self) -> tuple[str, bool]:
        """Return the versions and the device, and whether that is a GPU."""
        is_gpu = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if is_gpu else "the CPU"
        return f"PyTorch {torch.__version__} and transformers {transformers.__version__} on {name}", is_gpu

    def free_memory(self) -> None:
        """Leave the device's memory to Skiff."""
        torch.cuda.empty_cache()

    def seeded(self, model: Model) -> Any:
        torch.manual_seed(0)
        kind = getattr(transformers, model.kind)
        with self.device:
            return kind(kind.config_class(**model.settings)).eval()

    def load(self, model: Model, name: str, dtype: torch.dtype) -> Any:
        # The argument that sets the type has changed its name. Casting afterwards would round the rotary table.
        argument = "dtype" if int(transformers.__version__.split(".")[0]) >= 5 else "torch_dtype"
        kind = getattr(transformers, model.kind)
        return kind.from_pretrained(self.folder / name, **{argument: dtype}).to(self.device)

    def forward(self, network: Any, inputs: Tensors) -> Tensors:
        """Take float32 from the host, as Skiff does at any precision, and leave float32 on the device."""
        given = {name: tensor.to(self.device) for name, tensor in inputs.items()}
        given = {name: t.to(network.dtype) if t.is_floating_point() else t for name, t in given.items()}
        return {name: tensor.float() for name, tensor in network(**given).items() if name in OUTPUTS}

    def outputs(self, network: Any, inputs: Tensors) -> Tensors:
        return {name: tensor.cpu().contiguous() for name, tensor in self.forward(network, inputs).items()}

    @tuned_without_tf32()
    def make_network(self, name: str) -> None:
        """Save the checkpoint, and for each batch its inputs and its outputs in float32 and float16."""
        model = self.sizes.networks[name]
        network = self.seeded(model)
        if model.kind == RESNET:
            calibrate(network, inputs_of(model, network.config, 8)["pixel_values"].to(self.device))
        network.save_pretrained(self.folder / name)
        for batch in model.batches:
            inputs = inputs_of(model, network.config, batch)
            save(self.folder / f"{name}-{batch}.in.npz", inputs)
            save(self.folder / f"{name}-{batch}.float32.npz", self.outputs(network, inputs))
            if model.timed:
                save(self.folder / f"{name}-{batch}.float16.npz", self.outputs(copy.deepcopy(network).half(), inputs))

    def make_llama(self) -> None:
        model = self.sizes.llama
        llama = self.seeded(model)
        llama.to(torch.bfloat16).save_pretrained(self.folder / "llama")
        np.save(self.folder / "ids.npy", torch.randint(llama.config.vocab_size // 2, (model.length,)).numpy())
        del llama
        self.save_logits(self.load(model, "llama", torch.float32), "bfloat16.float32.npz")

    def make_gguf(self) -> None:
        llama = self.load(self.sizes.llama, "llama", torch.float32)
        gguf_file.write(llama, self.folder / LLAMA_FILES["Q4_0"])
        self.save_logits(llama, "Q4_0.float32.npz")

    def prompt(self) -> torch.Tensor:
        return torch.from_numpy(np.load(self.folder / "ids.npy"))[None].to(self.device)

    @tuned_without_tf32()
    def save_logits(self, llama: Any, name: str) -> None:
        logits = llama(self.prompt()).logits[0].float().cpu()
        save(self.folder / name, {"steps": logits[[length - 1 for length in STEPS]], "prompt": logits[-1:]})

    def time_network(self, name: str, batch: int, mode: str) -> float:
        """Return the median milliseconds from host memory to host memory, in float32, float16 or by default."""
        network = self.load(self.sizes.networks[name], name, torch.float16 if mode == "float16" else torch.float32)
        inputs = {key: torch.from_numpy(x) for key, x in np.load(self.folder / f"{name}-{batch}.in.npz").items()}

        @torch.inference_mode()
        def timed() -> float:
            kept = self.outputs(network, inputs)  # reused, as Skiff's are

            def run() -> None:
                for key, tensor in self.forward(network, inputs).items():
                    kept[key].copy_(tensor)  # a copy to the host waits for the device

            return median_ms(run, self.sizes.runs)

        if mode == "defaults":
            return timed()
        with tuned_without_tf32():
            return timed()

    def time_llama(self) -> tuple[float, float]:
        """Return the milliseconds to the first token, and the tokens a second from there on."""
        llama, prompt = self.load(self.sizes.llama, "llama", torch.bfloat16), self.prompt()

        def seconds(tokens: int) -> float:
            start = time.perf_counter()
            settings = {"max_new_tokens": tokens, "do_sample": False, "pad_token_id": 0}
            text = llama.generate(prompt, attention_mask=torch.ones_like(prompt), **settings).cpu()
            if text.shape[1] != prompt.shape[1] + tokens:
                raise RuntimeError("generate ended the text early")
            return time.perf_counter() - start

        tokens, rounds = self.sizes.new_tokens, range(self.sizes.rounds)
        seconds(tokens)  # an attention kernel may be prepared for each length
        first, whole = median(seconds(1) for _ in rounds), median(seconds(tokens) for _ in rounds)
        return 1e3 * first, (tokens - 1) / (whole - first)
