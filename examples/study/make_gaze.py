"""Writes gaze.csv and participants.csv. Nobody was recorded: the gaze, and the groups' difference, are made up."""

import csv
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

SHOWN_MS = 4000
LEFT, TOP, ZOOM = 448, 28, 2  # of the pictures on a 1920×1080 screen


class Place(NamedTuple):
    x: int
    y: int
    spread: tuple[int, int]
    at_first: int  # how much it draws everyone's gaze in the first second
    later: dict[str, int]  # and each group's from then on
    is_spacecraft: bool = False


PLACES = {
    "astronaut.jpg": [
        Place(225, 120, (16, 20), 12, {"engineer": 2, "artist": 7}),  # face
        Place(150, 350, (35, 35), 1, {"engineer": 1, "artist": 2}),  # suit
        Place(412, 160, (10, 35), 2, {"engineer": 7, "artist": 2}, is_spacecraft=True),
        Place(390, 440, (30, 22), 1, {"engineer": 3, "artist": 2}),  # helmet
        Place(330, 40, (8, 12), 0, {"engineer": 1, "artist": 1}),  # backdrop
    ],
    "rocket.jpg": [
        Place(254, 290, (4, 55), 9, {"engineer": 9, "artist": 4}, is_spacecraft=True),
        Place(99, 320, (3, 35), 1, {"engineer": 2, "artist": 2}),  # left tower
        Place(413, 320, (3, 35), 1, {"engineer": 2, "artist": 2}),  # right tower
        Place(250, 70, (90, 25), 0, {"engineer": 1, "artist": 4}),  # sky
    ],
}


def fixations(places: list[Place], group: str, keenness: float, chance: random.Random) -> Iterator[tuple[int, ...]]:
    """`keenness` is this person's own for spacecraft."""
    start_ms = chance.randint(120, 260)
    while start_ms < SHOWN_MS - 100:
        weights = [
            (place.at_first if start_ms < 1000 else place.later[group]) * (keenness if place.is_spacecraft else 1)
            for place in places
        ]
        (place,) = chance.choices(places, weights)
        x, y = chance.gauss(place.x, place.spread[0]), chance.gauss(place.y, place.spread[1])
        duration_ms = round(chance.lognormvariate(5.5, 0.3))
        yield start_ms, duration_ms, round(LEFT + ZOOM * x), round(TOP + ZOOM * y)
        start_ms += duration_ms + chance.randint(25, 55)


def main() -> None:
    chance, folder = random.Random(0), Path(__file__).parent
    groups = {f"P{number:02}": "engineer" if number % 2 else "artist" for number in range(1, 21)}
    with (folder / "participants.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("participant", "group"), *groups.items()])
    with (folder / "gaze.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["participant", "stimulus", "start_ms", "duration_ms", "x", "y"])
        for participant, group in groups.items():
            keenness = chance.lognormvariate(0, 0.7)
            for stimulus, places in PLACES.items():
                writer.writerows((participant, stimulus, *each) for each in fixations(places, group, keenness, chance))


if __name__ == "__main__":
    main()
