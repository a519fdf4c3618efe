"""The gallery: a page of all AOIs, and for each a page of its fixations."""

from collections.abc import Iterator
from pathlib import Path

from jinja2 import Environment

from gazeseg.names import counted
from gazeseg.study.glasses.pictures import thumbnail_path
from gazeseg.study.glasses.world import World


def gallery_pages(world: World) -> Iterator[tuple[str, bytes]]:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(
        Path(__file__).with_name("gallery.html").read_text("utf-8"),
        {"counted": counted, "thumbnail_path": thumbnail_path, "world": world},
    )
    yield "gallery/index.html", template.render().encode()
    for number, shots in world.shots.items():
        least_sure_first = sorted(shots, key=lambda each: (each.look.certainty or 0) if number else 0)
        yield f"gallery/{number or 'none'}.html", template.render(number=number, shots=least_sure_first).encode()
