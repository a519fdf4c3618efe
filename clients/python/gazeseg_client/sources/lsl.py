"""A Lab Streaming Layer stream. Its sender chooses channels and units, so the user must name them."""

import argparse
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gazeseg_client.sources import Sample, Source, SourceError


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", help="the stream's name (default: the one of type Gaze)")
    parser.add_argument(
        "--channels", required=True, metavar="X,Y[,X,Y]", help="labels, or numbers from 0; four for two eyes"
    )


@contextmanager
def open_source(options: argparse.Namespace) -> Iterator[Source]:
    import pylsl

    if not options.units:
        raise SourceError("--units: a stream does not say what its numbers mean. Give it, and --origin if not top-left")
    field, wanted = ("name", options.stream) if options.stream else ("type", "Gaze")
    streams = [
        stream for stream in pylsl.resolve_streams(2) if getattr(stream, field)().casefold() == wanted.casefold()
    ]
    if len(streams) != 1:
        raise SourceError(
            f"found {len(streams)} streams whose {field} is {wanted}: start the sender, or name one with --stream"
        )
    inlet = pylsl.StreamInlet(streams[0])
    labels = inlet.info(5).get_channel_labels() or []
    numbers = {str(number): number for number in range(streams[0].channel_count())}
    numbers |= {str(label).casefold(): number for number, label in enumerate(labels)}
    names = [name.strip().casefold() for name in options.channels.split(",")]
    if len(names) not in (2, 4) or not numbers.keys() >= set(names):
        raise SourceError(f"--channels: give two or four of {', '.join(numbers)}")

    def samples() -> Iterator[Sample]:
        while True:
            values, seconds = inlet.pull_sample(0.25)
            if values is not None:
                yield seconds * 1000, *_between_eyes([float(values[numbers[name]]) for name in names])

    try:
        yield Source(samples(), {})
    finally:
        inlet.close_stream()


def _between_eyes(values: Sequence[float]) -> tuple[float | None, float | None]:
    eyes = [(x, y) for x, y in zip(values[::2], values[1::2], strict=True) if math.isfinite(x + y)]
    return (sum(x for x, _ in eyes) / len(eyes), sum(y for _, y in eyes) / len(eyes)) if eyes else (None, None)
