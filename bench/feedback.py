"""Print what ONNX Runtime gives when a model's outputs are fed back in, as JSON, for the Go tests."""

import json
import sys
from pathlib import Path

import numpy as np

from bench import inputs, store
from bench.peers.onnxruntime import OnnxRuntime


def greedy(prompt_model: str, step_model: str, count: str, *prompt: str) -> list[int]:
    """Continue a prompt with distilgpt2's likeliest tokens."""
    ids = np.array([list(map(int, prompt))], np.int64)
    outputs = OnnxRuntime(Path(prompt_model), 1).run({"input_ids": ids, "attention_mask": np.ones_like(ids)})
    step = OnnxRuntime(Path(step_model), 1)
    tokens = [int(outputs["logits"][0, -1].argmax())]
    for past in range(len(prompt), len(prompt) + int(count) - 1):
        arrays = {name.replace("present", "past_key_values"): outputs[name] for name in inputs.cache_names("present")}
        arrays["input_ids"] = np.array([tokens[-1:]], np.int64)
        arrays["position_ids"] = np.array([[past]], np.int64)
        arrays["attention_mask"] = np.ones((1, past + 1), np.int64)
        outputs = step.run(arrays)
        tokens.append(int(outputs["logits"][0, -1].argmax()))
    return tokens


def voice(model: str, recording: str) -> list[float]:
    """Give Silero's probability of speech for each 512 samples, which it reads with the 64 before them."""
    peer = OnnxRuntime(Path(model), 1)
    sound = store.load(Path(recording))["output"].reshape(1, -1)
    state, probabilities = np.zeros((2, 1, 128), np.float32), []
    for end in range(576, sound.size + 1, 512):
        outputs = peer.run({"input": sound[:, end - 576 : end], "state": state, "sr": np.array(16000, np.int64)})
        state = outputs["stateN"]
        probabilities.append(outputs["output"].item())
    return probabilities


if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    print(json.dumps(greedy(*arguments) if job == "greedy" else voice(*arguments)))
