"""Loads models on first use, on threads of their own, so that a download holds up no other model's jobs."""

import threading
from concurrent.futures import Future

from gazeseg.errors import ModelLoading
from gazeseg.models.bundle import Bundle
from gazeseg.models.cfps.networks import CfpsNetworks
from gazeseg.models.faces.networks import FaceGraphs
from gazeseg.models.gaze.networks import GazeNetworks
from gazeseg.models.irisnet.networks import IrisNetNetworks
from gazeseg.models.names.networks import NamerGraphs
from gazeseg.models.networks import Graphs
from gazeseg.models.runtime import Runtime
from gazeseg.models.tracker.networks import TrackerGraphs

_NETWORKS: dict[str, type[Graphs]] = {
    "gaze": GazeNetworks,
    "cfps": CfpsNetworks,
    "irisnet": IrisNetNetworks,
    "faces": FaceGraphs,
    "names": NamerGraphs,
    "tracker": TrackerGraphs,
}


class Loader:
    def __init__(self, runtime: Runtime, default: Bundle) -> None:
        self._runtime = runtime
        self.loaded = {default.name: self._open(default)}
        self._loading: dict[str, Future[Graphs]] = {}
        self._lock = threading.Lock()

    def networks(self, bundle: Bundle) -> Graphs:
        """Raises `ModelLoading` until they are there. A failure is raised once, and the next call tries again."""
        with self._lock:
            if bundle.name in self.loaded:
                return self.loaded[bundle.name]
            if bundle.name not in self._loading:
                self._loading[bundle.name] = Future()
                threading.Thread(target=self._load, args=(bundle, self._loading[bundle.name]), daemon=True).start()
            if not self._loading[bundle.name].done():
                raise ModelLoading(f"the model {bundle.name} is being downloaded and prepared: try again shortly")
            self.loaded[bundle.name] = self._loading.pop(bundle.name).result()
            return self.loaded[bundle.name]

    def _open(self, bundle: Bundle) -> Graphs:
        return _NETWORKS[bundle.manifest.family](bundle, self._runtime)

    def _load(self, bundle: Bundle, result: Future[Graphs]) -> None:
        try:
            result.set_result(self._open(bundle))
        except Exception as error:
            result.set_exception(error)
