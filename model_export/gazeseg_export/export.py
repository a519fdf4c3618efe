"""`gazeseg-export export`: from a run folder to a bundle, which appears only if it agrees with PyTorch."""

import hashlib
import tempfile
import timeit
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx import numpy_helper
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor
from tqdm import tqdm

from gazeseg.errors import GazesegError
from gazeseg.models import bundle as layout
from gazeseg.models.bundle import Bundle, Manifest
from gazeseg.models.names.choices import PERSON_PROBE
from gazeseg.models.runtime import Runtime
from gazeseg.settings import Settings
from gazeseg_export.datasets.coco import named_objects
from gazeseg_export.datasets.scene import DataError, check_empty
from gazeseg_export.families import FAMILIES
from gazeseg_export.families.base import Exportable
from gazeseg_export.families.namer import NamerFamily, person_probe
from gazeseg_export.families.tracker import TrackerFamily
from gazeseg_export.graphs import Graph, to_onnx
from gazeseg_export.plan import Plan

# Of an output's largest value. Half-precision outputs alone can differ by 1e-3.
_TOLERANCE = 2e-3


class Disagreement(GazesegError):
    """ONNX Runtime and PyTorch gave different values."""


def export(
    run: Path,
    out: Path,
    score_threshold: float | None,
    description: str | None,
    blend: float | None,
    settings: Settings,
) -> float:
    """Gives the largest relative difference found."""
    check_empty(out)
    plan = Plan.of(run)
    family = FAMILIES[plan.family](plan.config, settings.backbone_dir)
    tasks = {part: family.task(part).eval() for part in family.parts}
    own: dict[str, Tensor] = {}
    training: dict[str, Any] = {"config": plan.config}
    for part, task in tasks.items():
        weights, training[part] = plan.finished_weights(run, part, blend)
        weights = {name: value.half() if value.is_floating_point() else value for name, value in weights.items()}
        try:
            task.load_trained(weights)
        except RuntimeError:
            raise DataError(f"{run} has {part} from an earlier network: train that part too") from None
        own |= {f"{part}.{name}": value.contiguous() for name, value in weights.items()}
    manifest = {
        "family": plan.family,
        "description": description or f"A {plan.family} model trained with gazeseg-export.",
        "score_threshold": family.score_threshold if score_threshold is None else score_threshold,
        "training": training,
    }
    return _write_fastest(family, family.graphs(tasks), own, manifest, out, settings)


def export_namer(data: Path, out: Path, settings: Settings) -> float:
    check_empty(out)
    cases, family = named_objects(data, "train"), NamerFamily(settings.backbone_dir)
    description = "Labels objects from words or example pictures."
    manifest = {"family": "names", "description": description, "score_threshold": 0, "training": {}}
    vocabulary = family.vocabulary()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        folder = Path(scratch, out.name)
        difference = _write_fastest(family, [family.graphs()], vocabulary, manifest, folder, settings)
        probe = person_probe(cases, Runtime(settings).open(Bundle(folder))["picture"])
        (folder / layout.WEIGHTS).write_bytes(save(vocabulary | {PERSON_PROBE: probe}))
        folder.replace(out)
    return difference


def export_tracker(out: Path, settings: Settings) -> float:
    check_empty(out)
    family = TrackerFamily(settings.backbone_dir)
    manifest = {"family": "tracker", "description": "Follows objects through video.", "score_threshold": 0}
    return _write_fastest(family, [family.graphs], {}, manifest, out, settings)


def _write_fastest(
    family: Exportable,
    forms: Sequence[Mapping[str, Graph]],
    own: dict[str, Tensor],
    facts: dict[str, Any],
    out: Path,
    settings: Settings,
) -> float:
    """`facts` are the manifest's fields that the family does not know."""
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=out.parent) as scratch:
        settings = settings.model_copy(update={"device": "cpu", "precision": "fp32", "cache_dir": Path(scratch)})
        trials = []
        for number, graphs in enumerate(forms):
            folder = Path(scratch, str(number), out.name)
            folder.mkdir(parents=True)
            (folder / layout.WEIGHTS).write_bytes(save(own))
            written = _write_graphs(family, graphs, folder)
            manifest = Manifest(backbones=family.backbones, graphs=written, **facts, **family.serving)
            if form := " ".join(graph.form for graph in graphs.values()).strip():
                manifest.training = manifest.training | {"form": form}
            (folder / layout.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n")
            seconds, difference = compare(Bundle(folder), graphs, family.example_inputs(1), settings)
            if form:
                tqdm.write(f"the {form} form takes {1000 * seconds:.1f} ms")
            trials.append((seconds, difference, folder))
        _, difference, fastest = min(trials)
        fastest.replace(out)
    return difference


def compare(
    bundle: Bundle, graphs: Mapping[str, Graph], values: dict[str, Tensor], settings: Settings
) -> tuple[float, float]:
    """Loads the bundle as the service does. Gives the seconds that it takes, and how far it is from PyTorch."""
    sessions = Runtime(settings).open(bundle)
    seconds = worst = 0.0
    for name, graph in graphs.items():
        run = partial(sessions[name].run, {key: value.contiguous().numpy() for key, value in values.items()})
        found = run()
        seconds += min(timeit.repeat(run, number=1, repeat=3 if graph.form else 1))
        for output, expected in _run(graph, values).items():
            wanted = expected.float().numpy()
            difference = float(np.abs(found[output] - wanted).max() / np.abs(wanted).max())
            if not difference <= _TOLERANCE:
                raise Disagreement(f"ONNX and PyTorch disagree on {name}'s {output}: by {difference:.2g} of its range")
            values[output], worst = expected, max(worst, difference)
    return seconds, worst


def _write_graphs(family: Exportable, graphs: Mapping[str, Graph], folder: Path) -> dict[str, layout.Graph]:
    checkpoints = {name: backbone for name, backbone in family.backbones.items() if backbone.holds_weights}
    pretrained = _index({name: backbone.fetch(family.backbone_dir) for name, backbone in checkpoints.items()})
    own = _index({layout.OWN_SOURCE: folder / layout.WEIGHTS})
    values = family.example_inputs(0)
    written = {}
    for name, graph in tqdm(graphs.items(), "exporting", unit="graph"):
        model = to_onnx(graph, values)
        # A graph of pretrained weights alone is prepared once for all bundles.
        sources = _strip(model, pretrained if graph.reducible else pretrained | own)
        onnx.save(model, folder / f"{name}.onnx")
        written[name] = layout.Graph(sources=sources, reducible=graph.reducible, bounded=graph.bounded)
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


@torch.no_grad()
def _run(graph: Graph, values: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return dict(zip(graph.outputs, graph.eval()(*(values[name] for name in graph.inputs)), strict=True))
