"""OpenAI's /v1/embeddings, by ONNX Runtime behind FastAPI. The environment has MODEL and THREADS."""

import base64
import os
from pathlib import Path

import numpy as np
import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel
from tokenizers import Tokenizer

from bench.peers.onnxruntime import OnnxRuntime

folder = Path(os.environ["MODEL"])
network = OnnxRuntime(folder / "onnx" / "model.onnx", int(os.environ["THREADS"]))
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
tokenizer.enable_padding()


class Request(BaseModel):
    input: list[str]


def embed(request: Request) -> Response:
    rows = tokenizer.encode_batch(request.input)
    ids = np.array([row.ids for row in rows], np.int64)
    mask = np.array([row.attention_mask for row in rows], np.int64)
    states = network.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    sums = (states["last_hidden_state"] * mask[..., None].astype(np.float32)).sum(axis=1)
    vectors = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    data = [{"index": i, "embedding": base64.b64encode(v.tobytes()).decode()} for i, v in enumerate(vectors)]
    return Response(orjson.dumps({"data": data}), media_type="application/json")


app = FastAPI()
app.post("/v1/embeddings")(embed)
