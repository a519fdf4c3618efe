"""The `gazeseg-client` command: sends a tracker's gaze to a session, and prints the events."""

import argparse
import json
import re
import sys
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from gazeseg_client.asynchronous import DEFAULT_URL
from gazeseg_client.blocking import Client, Session
from gazeseg_client.results import GazesegError
from gazeseg_client.sources import SceneFrame, SourceError, gazepoint, lsl, neon, pupil, replay

_SOURCES = {"gazepoint": gazepoint, "pupil": pupil, "neon": neon, "lsl": lsl, "replay": replay}
_VIEWING = (
    "monitor_diagonal_in",
    "monitor_diagonal_cm",
    "distance_in",
    "distance_cm",
    "pixels_per_degree",
    "accuracy_deg",
)
_FRAME = ("units", "origin", "screen", "image_rect")
_OF_A_NEW_SESSION = ("aois", "only_aois", "categories", "examples", "parts")


def main() -> None:
    parser = argparse.ArgumentParser(prog="gazeseg-client", description="Send gaze to a gazeseg server. Ctrl+C ends.")
    commands = parser.add_subparsers(dest="source", required=True)
    for name, source in _SOURCES.items():
        command = commands.add_parser(name, help=source.__doc__, description=source.__doc__)
        source.add_flags(command)
        _add_session_flags(command)
    options = parser.parse_args()
    try:
        _bridge(_SOURCES[options.source], options)
    except ModuleNotFoundError as error:
        sys.exit(f'gazeseg-client: {error.name} is missing: install gazeseg-client with its "{options.source}" extra')
    except (GazesegError, SourceError, OSError) as error:
        sys.exit(f"gazeseg-client: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _add_session_flags(parser: argparse.ArgumentParser) -> None:
    def numbers(text: str) -> list[float]:
        return [float(part) for part in re.split(r"[,xX×]", text)]

    target = parser.add_mutually_exclusive_group()
    target.add_argument("--image", type=Path, help="start a session on this image")
    target.add_argument("--session", help="send to a running session, by its id or link")
    parser.add_argument("--url", default=DEFAULT_URL, help="the server; its key is read from GAZESEG_API_KEY")
    parser.add_argument("--out", type=Path, help="a new JSON file for the final segmentation")
    parser.add_argument("--model")
    parser.add_argument("--detail", choices=["fast", "fine"], help="fine sends each object again, more exactly")
    parser.add_argument("--dwell-ms", type=float)
    parser.add_argument("--aois", type=Path, metavar="COCO", help="named targets, whose names the events then carry")
    parser.add_argument("--only-aois", action="store_true", default=None, help="find no other objects")
    parser.add_argument("--categories", nargs="*", metavar="WORD", help="label objects with these, or a built-in list")
    parser.add_argument(
        "--examples", type=Path, metavar="DIR", help="label them by a subfolder of pictures for each name"
    )
    parser.add_argument("--parts", nargs="+", choices=["face"], help="report looks at faces and their features too")
    parser.add_argument("--units", choices=["pixels", "normalized", "height"])
    parser.add_argument("--origin", choices=["top-left", "bottom-left", "center"])
    parser.add_argument("--screen", type=numbers, metavar="WxH")
    parser.add_argument("--image-rect", type=numbers, metavar="X,Y,W,H", help="where the image is on the screen")
    for name in _VIEWING:
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="N")


def _bridge(module: ModuleType, options: argparse.Namespace) -> None:
    def given(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(options, name) for name in names if getattr(options, name) is not None}

    # Found out now, not once a participant has gone home.
    if options.out and (options.out.exists() or not options.out.parent.is_dir()):
        raise SourceError(f"--out: {options.out} should be a new file in an existing folder")
    if options.session and (misplaced := given(_OF_A_NEW_SESSION)):
        flag = next(iter(misplaced)).replace("_", "-")
        raise SourceError(f"--{flag}: that belongs to a new session, so pass --image in place of --session")
    has_camera = module is neon or getattr(options, "scene_camera", False)
    if has_camera and (options.image or options.session):
        raise SourceError("a scene camera starts a session of its own: pass neither --image nor --session")
    if not (has_camera or options.image or options.session):
        raise SourceError("pass --image to start a session, or --session to join one")
    with module.open_source(options) as source, Client(options.url, retry_s=10) as client:
        geometry = {"viewing": given(_VIEWING) or None, "frame": source.frame | given(_FRAME) or None}
        if not options.session:
            own = given(("model", "detail", "dwell_ms", *_OF_A_NEW_SESSION))
            opening = client.session(options.image, camera=source.camera, **own, **geometry)
        else:
            opening = client.join(options.session.rpartition("=")[2])
        with opening as session:
            after = 0
            if options.session:
                after = session.summary().json["last_event"]
                session.post(**geometry)
            print(f"Session {session.id}" if has_camera else f"Watch at {session.link}", file=sys.stderr, flush=True)
            printing = threading.Thread(target=_print_events, args=(session, after), daemon=True)
            printing.start()
            try:
                with suppress(KeyboardInterrupt):
                    for each in source.samples:
                        if isinstance(each, SceneFrame):
                            session.add_frame(each.t_ms, each.jpeg)
                        else:
                            session.add_sample(*each)
            finally:
                session.send(flush=True)
                result = session.summary() if options.session else session.end()
                if options.out:
                    options.out.write_text(json.dumps(result.json) + "\n")
            printing.join(0.3 if options.session else 5)
    print(
        f"Fixations: {len(result.fixations)}. Objects: {len(result.objects)}. Ignored: {result.ignored}",
        file=sys.stderr,
    )


def _print_events(session: Session, after: int) -> None:
    with suppress(Exception):  # the sending side meets the same failure, and reports it
        for event in session.events(after):
            print(json.dumps({name: value for name, value in event.json.items() if name != "mask"}), flush=True)
