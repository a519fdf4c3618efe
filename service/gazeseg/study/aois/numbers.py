"""Guards edits that refer to AOIs by number, since another run may number them differently."""

from collections.abc import Sequence
from pathlib import Path

from gazeseg.errors import InvalidRequest
from gazeseg.folder import AOIS, earlier_aois
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.aois.reshape import words_for


def check_numbers(folder: Path, analysed: Sequence[Analysed]) -> None:
    """An edit's number is the one that the user saw in the earlier results, so it must still be that object's."""
    if not any(each.by_number for each in analysed) or not (earlier := earlier_aois(folder)):
        return
    for each in analysed:
        image = next((image for image in earlier.images if image.file_name == each.stimulus.name), None)
        if image is None or image.before_edits is None:
            continue
        for number in sorted(each.by_number):
            point = image.before_edits.get(number)
            now = each.mask_before(number, int(point[2]) if point and len(point) > 2 else 0)
            if point is None:
                # It was an added AOI's number, or nobody's.
                has_moved = now is not None and number <= image.last_number
            else:
                has_moved = now is None or not now.holds((point[0], point[1]))
            if has_moved:
                other_way = "give it a name as you add it"
                if point:
                    frame = f" in frame {point[2]:g}" if len(point) > 2 else ""
                    other_way = f"write @{words_for((point[0], point[1]))}{frame} for it"
                raise InvalidRequest(
                    f"{each.stimulus.name}: AOI {number} is now another object than in {folder}. To edit the same one, "
                    f"{other_way}, or pass that folder's {AOIS} as `aois`"
                )
