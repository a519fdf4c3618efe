"""One object's masks over the frames of a video."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from gazeseg.masks.formats import decode_rle
from gazeseg.masks.mask import Mask


class Span(NamedTuple):
    """Frames that have one mask."""

    first: int
    end: int  # just after the last
    counts: str  # COCO's run lengths, which take an eighth of a `Mask`'s memory


@dataclass
class Track:
    """`spans` are in order. In a frame that none of them holds, the object is absent."""

    width: int
    height: int
    spans: list[Span] = field(default_factory=list)

    def at(self, frame: int) -> Mask:
        return self.mask_of(self.span_at(frame))

    def span_at(self, frame: int) -> Span | None:
        place = bisect_right(self.spans, frame, key=attrgetter("first")) - 1
        return self.spans[place] if place >= 0 and frame < self.spans[place].end else None

    def mask_of(self, span: Span | None) -> Mask:
        return decode_rle((self.height, self.width), span.counts) if span else Mask(self.width, self.height)

    def put(self, first: int, end: int, mask: Mask) -> None:
        """In place of what those frames had."""
        self.put_span(Span(first, end, mask.counts if mask.area else ""))

    def put_span(self, new: Span) -> None:
        """One without counts clears its frames."""
        start = bisect_left(self.spans, new.first, key=attrgetter("end"))
        stop = bisect_right(self.spans, new.end, key=attrgetter("first"))
        touched = self.spans[start:stop]
        before = [span._replace(end=new.first) for span in touched[:1] if span.first < new.first]
        after = [span._replace(first=new.end) for span in touched[-1:] if span.end > new.end]
        if before and before[0].counts == new.counts:
            new = new._replace(first=before.pop().first)
        if after and after[0].counts == new.counts:
            new = new._replace(end=after.pop().end)
        self.spans[start:stop] = [*before, *([new] if new.counts and new.first < new.end else []), *after]

    def within(self, first: int, end: int) -> list[Span]:
        """Its spans, cut to those frames."""
        start = bisect_right(self.spans, first, key=attrgetter("end"))
        stop = bisect_left(self.spans, end, key=attrgetter("first"))
        return [Span(max(span.first, first), min(span.end, end), span.counts) for span in self.spans[start:stop]]

    def add(self, other: Track) -> None:
        """Where both have a mask, it gets their union."""
        for span in other.spans:
            shared = self.within(span.first, span.end)
            self.put_span(span)
            for own in shared:
                self.put(own.first, own.end, self.mask_of(own) | other.mask_of(span))

    def stretches(self) -> Iterator[tuple[int, int]]:
        """Each run of frames in which it is there: the first, and the one after the last."""
        first = None
        for place, span in enumerate(self.spans):
            first = span.first if first is None else first
            if place + 1 == len(self.spans) or self.spans[place + 1].first > span.end:
                yield first, span.end
                first = None
