"""Export the models named on the command line, and record ONNX Runtime's outputs for their cases."""

import sys
import traceback
from pathlib import Path

import numpy as np
import torch

from bench import store, suite
from bench.agreement import relative_error
from bench.export import published, recurrent, vision
from bench.export.network import Network
from bench.peers.onnxruntime import OnnxRuntime

# Loose enough for rounding; a shape or mask that was traced into the graph is far beyond it.
EXPORT_TOLERANCE = 1e-3


def build(model: suite.Model) -> Network:
    torch.manual_seed(0)
    if model.group == "zoo":
        from bench.export import zoo

        return zoo.BUILDERS[model.name]()
    if model.group == "encoders":
        from bench.export import encoders

        return encoders.build(model.name, store.checkpoint_path(model))
    if model.group == "exports":
        from bench.export import images

        return images.build(model.name, store.checkpoint_path(model), model.cases[0].make_inputs())
    if model.group == "detectors":
        from bench.export import detectors

        return detectors.build(model.name, store.checkpoint_path(model))
    if model.attention:
        from bench.export import transformer

        return transformer.BUILDERS[model.network](model.attention)
    family = recurrent if model.name in recurrent.LAYERS else vision
    network: Network = family.build(model.name, model.cases[0].make_inputs())
    return network


def check_against_pytorch(network: Network, path: Path, case: suite.Case) -> None:
    arrays = case.make_inputs()
    with torch.no_grad():
        result = network.module.eval()(*map(torch.from_numpy, arrays.values()))
    tensors = result if isinstance(result, tuple) else (result,)
    want = {name: tensor.numpy() for name, tensor in zip(network.outputs, tensors, strict=True)}
    error = relative_error(OnnxRuntime(path, threads=1).run(arrays), want)
    if error > EXPORT_TOLERANCE:
        raise ValueError(f"case {case.name} differs from PyTorch by {error:.1e} of the largest output")


def write_model(model: suite.Model) -> None:
    path = store.onnx_path(model)
    for stale in [*path.parent.glob("*.npz"), *path.parent.glob("model.*")]:
        stale.unlink()
    with store.atomic(path) as partial:
        if model.exporter == "published":
            published.fetch(model.name, partial)
        elif model.group == "quantised":
            from bench.export import quantised

            quantised.write(model, partial)
        else:
            network = build(model)
            network.export(partial, model.exporter)
            check_against_pytorch(network, partial, model.cases[-1])


def write_cases(model: suite.Model) -> None:
    oracle = OnnxRuntime(store.onnx_path(model), threads=1, exact=model.int8)
    for case in model.cases:
        if store.inputs_path(model, case).exists() and store.want_path(model, case).exists():
            continue
        arrays = case.make_inputs()
        want = oracle.run(arrays)
        if not all(np.isfinite(array).all() for array in want.values()):
            raise ValueError(f"case {case.name} has outputs that aren't finite")
        # Inputs go last, so that whoever finds them finds the outputs too.
        store.save(store.want_path(model, case), want)
        store.save(store.inputs_path(model, case), arrays)


def complete(model: suite.Model) -> None:
    if store.is_complete(model):
        return
    if model.needs:
        complete(suite.named(model.needs))
    print(f"exporting {model.name}", file=sys.stderr)
    if not store.onnx_path(model).exists():
        write_model(model)
    write_cases(model)


def main(names: list[str]) -> int:
    torch.set_num_threads(1)
    status = 0
    for model in suite.select(names):
        try:
            complete(model)
        except Exception:
            traceback.print_exc()
            print(f"could not export {model.name}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
