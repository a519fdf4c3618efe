"""A model on disk: a manifest, ONNX graphs without their weights, and the weights that we trained."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from gazeseg.errors import InvalidRequest, ModelNotFound, ModelUnavailable
from gazeseg.models.backbones import Backbone
from gazeseg.settings import Settings

# Format 1 has no bounded graphs, and its `gaze` models have no salience graph and take no companions.
FORMAT_VERSION = 2
MANIFEST = "manifest.json"
WEIGHTS = "weights.safetensors"
# An empty initializer's doc string reads "<source>:<tensor>". The source is this, or a key of `backbones`.
OWN_SOURCE = "own"
BUILT_IN = Path(__file__).parent / "bundles"

# The families that say more about objects, or follow them, and find none. Each has one bundle, of this name.
_DESCRIBERS = {"faces": "face-finder", "names": "namer", "tracker": "tracker"}


class Graph(BaseModel):
    sources: list[str]
    reducible: bool = False  # may run in int8 or fp16
    bounded: bool = False  # has clipped convolutions, which may run in int8

    def precision(self, wanted: str) -> str:
        if self.bounded and wanted.startswith("int"):
            return f"bounded-{wanted}"
        return wanted if self.reducible else "fp32"


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    family: Literal["gaze", "cfps", "irisnet", "faces", "names", "tracker"]
    description: str
    backbones: dict[str, Backbone]
    graphs: dict[Annotated[str, Field(pattern=r"^\w+$")], Graph]
    input_side: int = Field(ge=32, le=4096)
    classes: list[str] = []
    score_threshold: float = Field(ge=0, le=1)
    training: dict[str, Any] = {}


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.name = folder.name if folder.is_symlink() else self.folder.name
        path = folder / MANIFEST
        try:
            fields = from_json(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise ModelUnavailable(f"{path} has format {fields['format_version']}: upgrade gazeseg to read it")
            self.manifest = Manifest.model_validate(fields)
        except ValidationError as error:
            raise ModelUnavailable(f"{path} is damaged: {InvalidRequest.from_problems(error.errors())}") from None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelUnavailable(f"{path} cannot be read: {error!r}") from None
        for file in (self.weights, *map(self.graph, self.manifest.graphs)):
            if not file.is_file():
                raise ModelUnavailable(f"the bundle lacks {file}")

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    @property
    def has_salience(self) -> bool:
        return "salience" in self.manifest.graphs

    def graph(self, name: str) -> Path:
        return self.folder / f"{name}.onnx"

    @cached_property
    def graph_digests(self) -> dict[str, str]:
        """For each graph, a digest of it and of the weights that fill it."""
        sources = {name: backbone.sha256 for name, backbone in self.manifest.backbones.items()}
        sources[OWN_SOURCE] = _digest(self.weights.read_bytes())
        return {
            name: _digest(self.graph(name).read_bytes() + "".join(sources[source] for source in graph.sources).encode())
            for name, graph in self.manifest.graphs.items()
        }

    @cached_property
    def version(self) -> str:
        """Changes with the weights, so that features from one version never reach another's decoder."""
        return _digest("".join(self.graph_digests.values()).encode())

    @property
    def title(self) -> str:
        return f"{self.name}, version {self.version}"


class Catalogue:
    """The models that can be asked for by name. A request never names a path; only the settings may."""

    def __init__(self, settings: Settings) -> None:
        if settings.model_dir and not settings.model_dir.is_dir():
            raise ModelUnavailable(f"GAZESEG_MODEL_DIR: {settings.model_dir} is not a folder")
        roots = [BUILT_IN, *([settings.model_dir] if settings.model_dir else [])]
        manifests = [path for root in roots for path in sorted(root.glob(f"[!.]*/{MANIFEST}"))]
        found = [(path.parent.name, Bundle(path.parent)) for path in manifests]
        self.bundles = {name: bundle for name, bundle in found if bundle.manifest.family not in _DESCRIBERS}
        self._describers = {name: bundle for name, bundle in found if name == _DESCRIBERS.get(bundle.manifest.family)}
        if settings.model not in self.bundles and (Path(settings.model) / MANIFEST).is_file():
            self.default = Bundle(Path(settings.model))
            if name := _DESCRIBERS.get(self.default.manifest.family):
                raise ModelNotFound(
                    f"model: that outlines no objects. To use it, put it in GAZESEG_MODEL_DIR as {name}"
                )
        else:
            self.default = self.find(settings.model)
        others = {name: bundle for name, bundle in self.bundles.items() if name != self.default.name}
        self.bundles = {self.default.name: self.default, **others}

    @property
    def face_finder(self) -> Bundle:
        return self._describers[_DESCRIBERS["faces"]]

    @property
    def namer(self) -> Bundle:
        return self._describers[_DESCRIBERS["names"]]

    @property
    def tracker(self) -> Bundle:
        return self._describers[_DESCRIBERS["tracker"]]

    def any_called(self, name: str) -> Bundle:
        """The face finder, the namer and the tracker too."""
        return self._describers.get(name) or self.find(name)

    def find(self, name: str | None) -> Bundle:
        if name is None:
            return self.default
        if name not in self.bundles:
            raise ModelNotFound(f"model: there is no {name[:60]!r}; choose from {', '.join(self.bundles)}")
        return self.bundles[name]


def bundle_at(name_or_folder: str, settings: Settings) -> Bundle:
    """Of any family."""
    catalogue = Catalogue(settings)
    if name_or_folder not in catalogue.bundles and Path(name_or_folder, MANIFEST).is_file():
        return Bundle(Path(name_or_folder))
    return catalogue.any_called(name_or_folder)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
