"""`gazeseg-export export`: from a run folder to a bundle, which appears only if it agrees with PyTorch."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from PIL import Image
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from tqdm import tqdm

from gazeseg.errors import GazesegError
from gazeseg.models import bundle as layout
from gazeseg.models.bundle import Bundle, Manifest
from gazeseg.models.gaze_inputs import network_input
from gazeseg.models.runtime import Runtime
from gazeseg.settings import Settings
from gazeseg_export.datasets.scene import DataError
from gazeseg_export.graphs import BackboneGraph, ClickGraph, FixationGraph, Graph, TrunkGraph, to_onnx
from gazeseg_export.networks.backbone import DINO, SAM, FrozenEncoders
from gazeseg_export.training.tasks import ClickTask, FixationTask
from gazeseg_export.weights import PARTS, bundle_weights, checkpoint_of, finished_weights

BACKBONES = {"sam": SAM, "dino": DINO}
# Of an output's largest value. Half-precision outputs alone can differ by 1e-3.
_TOLERANCE = 2e-3


class Disagreement(GazesegError):
    """ONNX Runtime and PyTorch gave different values."""


def export(
    run: Path, out: Path, base: Bundle | None, score_threshold: float, description: str, settings: Settings
) -> float:
    """Gives the largest relative difference found. A part that the run did not train comes from `base`."""
    if out.exists() and any(out.iterdir()):
        raise DataError(f"{out} is not empty: choose another --out, or remove it")
    if not any(checkpoint_of(run, part).exists() for part in PARTS):
        raise DataError(f"{run} holds no checkpoint: name the --out folder of `gazeseg-export train`")
    encoders = FrozenEncoders(settings.backbone_dir)
    fixations, clicks = FixationTask(), ClickTask(encoders)
    own: dict[str, Tensor] = {}
    training = {}
    for part, task in zip(PARTS, (fixations, clicks), strict=True):
        if checkpoint_of(run, part).exists():
            weights, training[part] = finished_weights(checkpoint_of(run, part))
        elif base:
            weights, training[part] = bundle_weights(base, part), base.manifest.training[part]
        else:
            raise DataError(f"{run} has no weights for {part}")
        weights = {name: value.half().contiguous() for name, value in weights.items()}
        task.load_state_dict(weights)
        own |= {f"{part}.{name}": value for name, value in weights.items()}
    graphs = gaze_graphs(encoders, fixations, clicks)

    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        folder = Path(scratch, out.name)
        folder.mkdir()
        save_file(own, folder / layout.WEIGHTS)
        (folder / layout.WEIGHTS).chmod(0o644)
        manifest = Manifest(
            family="gaze",
            description=description,
            backbones=BACKBONES,
            graphs=_write_graphs(graphs, folder, settings),
            score_threshold=score_threshold,
            training=training,
        )
        (folder / layout.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
        difference = compare(Bundle(folder), graphs, settings)
        folder.replace(out)
    return difference


def gaze_graphs(encoders: FrozenEncoders, fixations: FixationTask, clicks: ClickTask) -> dict[str, Graph]:
    return {
        "backbone": BackboneGraph(encoders).eval(),
        "trunk": TrunkGraph(fixations, clicks).eval(),
        "fixations": FixationGraph(fixations).eval(),
        "clicks": ClickGraph(clicks).eval(),
    }


def compare(bundle: Bundle, graphs: Mapping[str, Graph], settings: Settings) -> float:
    """Loads the bundle as the service does, and runs it on other inputs and sizes than it was traced with."""
    sessions = Runtime(settings.model_copy(update={"device": "cpu", "precision": "fp32"})).open(bundle)
    values = _example_inputs(seed=1, points=7)
    worst = 0.0
    for name, graph in graphs.items():
        found = sessions[name].run({key: value.contiguous().numpy() for key, value in values.items()})
        for output, expected in _run(graph, values).items():
            wanted = expected.float().numpy()
            difference = float(np.abs(found[output] - wanted).max() / np.abs(wanted).max())
            if not difference <= _TOLERANCE:
                raise Disagreement(f"ONNX and PyTorch disagree on {name}'s {output}: by {difference:.2g} of its range")
            values[output], worst = expected, max(worst, difference)
    return worst


def _write_graphs(graphs: Mapping[str, Graph], folder: Path, settings: Settings) -> dict[str, layout.Graph]:
    pretrained = _index({name: backbone.fetch(settings.backbone_dir) for name, backbone in BACKBONES.items()})
    own = _index({layout.OWN_SOURCE: folder / layout.WEIGHTS})
    values = _example_inputs(seed=0, points=5)
    written = {}
    for name, graph in tqdm(graphs.items(), "exporting", unit="graph"):
        model = to_onnx(graph, values)
        sources = _strip(model, pretrained if name == "backbone" else own)
        onnx.save(model, folder / f"{name}.onnx")
        written[name] = layout.Graph(sources=sources, reducible=name == "backbone")
        values |= _run(graph, values)
    return written


def _strip(model: onnx.ModelProto, references: Mapping[bytes, str]) -> list[str]:
    """Replaces each stored weight by its name, and drops the exporter's notes, which hold local paths."""
    used = {name for node in model.graph.node for name in node.input}
    kept = [tensor for tensor in model.graph.initializer if tensor.name in used]
    del model.graph.initializer[:]
    sources = set()
    for tensor in kept:
        if reference := references.get(_identity(numpy_helper.to_array(tensor))):
            tensor = onnx.TensorProto(
                name=tensor.name, dims=tensor.dims, data_type=tensor.data_type, doc_string=reference
            )
            sources.add(reference.partition(":")[0])
        model.graph.initializer.append(tensor)
    del model.graph.value_info[:]
    function_nodes = [node for function in model.functions for node in function.node]
    annotated: list[Any] = [model, model.graph, *model.graph.node, *function_nodes, *model.graph.input]
    for item in (*annotated, *model.graph.output):
        del item.metadata_props[:]
    return sorted(sources)


def _index(files: Mapping[str, Path]) -> dict[bytes, str]:
    """Tensors are known by their values, since transformers renames them on loading."""
    references = {}
    for source, path in files.items():
        with safe_open(path, "np") as file:
            for name in sorted(file.keys()):
                references[_identity(file.get_tensor(name).astype(np.float32))] = f"{source}:{name}"
    return references


def _identity(array: NDArray[Any]) -> bytes:
    return hashlib.sha256(f"{array.shape}{array.dtype}".encode() + array.tobytes()).digest()


def _example_inputs(seed: int, points: int) -> dict[str, Tensor]:
    """A picture of soft blobs, and points that include the corners."""
    random = np.random.default_rng(seed)
    blobs = Image.fromarray(random.integers(0, 256, (9, 9, 3), np.uint8))
    return {
        "image": torch.from_numpy(network_input(blobs)),
        "points": torch.tensor([[0, 0], [0.999, 0.999], *random.random((points - 2, 2)).tolist()]),
        "errors": torch.linspace(0, 0.1, points),
        "positive": (torch.arange(points) + 1) % 2,
    }


@torch.no_grad()
def _run(graph: Graph, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(zip(graph.outputs, graph(*(values[name] for name in graph.inputs)), strict=True))
