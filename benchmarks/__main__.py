"""Measures gazeseg, and writes the tables of docs/benchmarks.md. `python -m benchmarks --data FOLDER`"""

import argparse
import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks import (
    accuracy,
    against_peer,
    agreement,
    detector,
    experiments,
    glasses,
    interfaces,
    live,
    names,
    scaling,
    study,
    video,
)
from benchmarks.common import Data, hardware

_PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
# Each prints its tables, which go between the page's marks of the same name.
_SECTIONS: dict[str, Callable[[Data], None]] = {
    "hardware": hardware,
    "photographs": accuracy.photographs,
    "small": accuracy.small_things,
    "scenes": accuracy.scenes,
    "drift": accuracy.drift,
    "pages": accuracy.pages,
    "sites": accuracy.sites,
    "labels": names.labels,
    "faces": names.faces,
    "name-costs": names.costs,
    "peer": against_peer.main,
    "interfaces": interfaces.main,
    "redis": scaling.main,
    "soak": scaling.soak,
    "live": live.main,
    "experiments": experiments.main,
    "detector": detector.main,
    "studies": study.main,
    "davis-mask": video.from_masks,
    "davis-gaze": video.from_gaze,
    "video-costs": video.costs,
    "pursuit": detector.on_video,
    "filmed": glasses.main,
    "glasses-costs": glasses.costs,
    "glasses-live": glasses.live,
    "study-drift": agreement.study_drift,
    "agreement": agreement.three_ways,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with the public data, as docs/training.md lists it")
    parser.add_argument("--only", nargs="+", choices=_SECTIONS, default=list(_SECTIONS))
    parser.add_argument("--split", choices=["val", "test"], default="test", help="val, to choose on, only prints")
    options = parser.parse_args()
    for name in options.only:
        print(f"\n# {name}", flush=True)
        with redirect_stdout(io.StringIO()) as printed:
            _SECTIONS[name](Data(options.data, options.split))
        print(tables := printed.getvalue().strip(), flush=True)
        if options.split == "test":
            before, _, after = re.split(f"<!-- /?{name} -->", _PAGE.read_text(encoding="utf-8"))
            _PAGE.write_text(f"{before}<!-- {name} -->\n{tables}\n<!-- /{name} -->{after}", encoding="utf-8")


main()
