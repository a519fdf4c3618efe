"""A Lab Streaming Layer stream. Its sender chooses channels and units, so the user must name them."""

import argparse
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gazeseg_client.sources import LEAST_CONFIDENCE, Sample, Source, SourceError

# EyeLink's relays send -32768 for a lost eye, and no screen is that large.
_LOST_FROM = 32_767


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--stream", help="the stream's name (default: the one of type Gaze)")
    parser.add_argument(
        "--channels", required=True, metavar="X,Y[,X,Y]", help="labels, or numbers from 0; four for two eyes"
    )
    parser.add_argument(
        "--confidence",
        metavar="C[,C]",
        help="the channel that has it, one for each eye, or none (default: those that are labelled so)",
    )
    parser.add_argument("--min-confidence", type=float, default=LEAST_CONFIDENCE)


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
    confidences = _confidence_channels(options.confidence, numbers, names)

    def samples() -> Iterator[Sample]:
        while True:
            values, seconds = inlet.pull_sample(0.25)
            if values is not None:
                coordinates = [float(values[numbers[name]]) for name in names]
                eyes = list(zip(coordinates[::2], coordinates[1::2], strict=True))
                sure = [
                    eye
                    for eye, channel in zip(eyes, confidences, strict=True)
                    if channel is None or float(values[channel]) >= options.min_confidence
                ]
                yield seconds * 1000, *_between_eyes(sure, options.origin == "center")

    try:
        yield Source(samples(), {})
    finally:
        inlet.close_stream()


def _confidence_channels(given: str | None, numbers: dict[str, int], positions: list[str]) -> Sequence[int | None]:
    """For each eye. Its own, such as left_confidence for left_x, comes before one for both."""
    eyes = positions[::2]
    if given is not None:
        names = [name.strip().casefold() for name in given.split(",")]
        if names == ["none"]:
            return [None] * len(eyes)
        if len(names) not in (1, len(eyes)) or not numbers.keys() >= set(names):
            raise SourceError(f"--confidence: give none, or one for all or each of the eyes, from {', '.join(numbers)}")
        return [numbers[name] for name in names] * (len(eyes) // len(names))
    labels = {number: label for label, number in numbers.items()}
    channels: list[int | None] = []
    for eye in eyes:
        side = re.search("left|right", labels[numbers[eye]])
        own = (number for label, number in numbers.items() if side and side[0] in label and "confidence" in label)
        channels.append(next(own, numbers.get("confidence")))
    return channels


def _between_eyes(eyes: Sequence[tuple[float, float]], is_centred: bool) -> tuple[float | None, float | None]:
    """Many senders mark a lost eye with 0, 0. From the centre that is a place too, unless the other eye disagrees."""
    eyes = [(x, y) for x, y in eyes if abs(x) < _LOST_FROM and abs(y) < _LOST_FROM]
    marked = [eye for eye in eyes if eye != (0, 0)]
    eyes = eyes if is_centred and not marked else marked
    return (sum(x for x, _ in eyes) / len(eyes), sum(y for _, y in eyes) / len(eyes)) if eyes else (None, None)
