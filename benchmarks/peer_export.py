"""Writes the peer's graphs to a folder. `peer` runs this, so that PyTorch stays out of the process that is timed."""

import sys
import tempfile
from pathlib import Path

import onnx
import torch
from torch import Tensor
from transformers import Sam2Model

from gazeseg.models.assemble import assemble
from gazeseg.settings import load_settings
from gazeseg_export.graphs import Graph, to_onnx
from gazeseg_export.networks.gaze.backbone import load_sam


class Stock(Graph):
    def __init__(self, sam: Sam2Model) -> None:
        super().__init__()
        self.sam = sam


class Encoder(Stock):
    inputs, outputs = ("pixels",), ("fine", "middle", "coarse")

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.sam.get_image_embeddings(pixels))


class Decoder(Stock):
    inputs, outputs, per_point = (*Encoder.outputs, "points"), ("masks", "scores"), ("points",)

    def forward(self, fine: Tensor, middle: Tensor, coarse: Tensor, points: Tensor) -> tuple[Tensor, ...]:
        found = self.sam(
            image_embeddings=[fine, middle, coarse], input_points=points[None, :, None], multimask_output=True
        )
        return found.pred_masks, found.iou_scores


def main(folder: Path) -> None:
    sam = load_sam(load_settings().backbone_dir, 1024).requires_grad_(False)
    values = {"pixels": torch.zeros(1, 3, 1024, 1024), "points": torch.rand(3, 2) * 1024}
    values |= dict(zip(Encoder.outputs, Encoder(sam)(values["pixels"]), strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    for name, graph in (("encoder", Encoder(sam)), ("decoder", Decoder(sam))):
        with tempfile.TemporaryDirectory() as scratch:
            onnx.save(to_onnx(graph, values), Path(scratch, "graph.onnx"))
            for precision in ("fp32", "int8"):
                assemble(Path(scratch, "graph.onnx"), {}, precision, Path(scratch, "out.onnx"))
                (folder / f"{name}-{precision}.onnx").write_bytes(Path(scratch, "out.onnx").read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
