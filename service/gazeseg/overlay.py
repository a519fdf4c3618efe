"""A picture of a segmentation, for people to look at."""

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from gazeseg.segmentation import Segmentation

LONGEST_SIDE = 2048
COLOURS = ("#00c2ff", "#ffb000", "#ff4f9a", "#3ddc84", "#a78bfa", "#ff6b3d", "#f7f052", "#2dd4bf")


def draw_overlay(rgb: Image.Image, result: Segmentation) -> Image.Image:
    """Numbered objects, fixations as circles of one degree, and clicks as plus and minus signs."""
    scale = min(1, LONGEST_SIDE / max(result.width, result.height))
    picture = rgb.resize((max(round(result.width * scale), 1), max(round(result.height * scale), 1)), reducing_gap=2)
    line = max(round(max(picture.size) / 400), 1)
    xs, ys = (
        ((np.arange(side) + 0.5) * full / side).astype(int)
        for side, full in zip(picture.size, (result.width, result.height), strict=True)
    )
    labels = []
    for found in result.objects:
        x, y, width, height = found.bbox
        left, right = np.searchsorted(xs, (x, x + width)).tolist()
        top, bottom = np.searchsorted(ys, (y, y + height)).tolist()
        inside = found.mask.contains(xs[left:right, None], ys[top:bottom]).T
        if not inside.any():
            continue
        padded = np.pad(inside, line)
        core = inside & padded[2 * line :, line:-line] & padded[: -2 * line, line:-line]
        core &= padded[line:-line, 2 * line :] & padded[line:-line, : -2 * line]
        colour = COLOURS[(found.id - 1) % len(COLOURS)]
        picture.paste(
            colour, (left, top, right, bottom), Image.fromarray(np.where(core, 100, inside * 255).astype(np.uint8))
        )
        row, column = divmod(int(inside.argmax()), inside.shape[1])
        labels.append(((left + column, max(top + row, 8 * line)), str(found.id), colour))

    draw = ImageDraw.Draw(picture, "RGBA")
    # A study's worth of circles would hide the image.
    radius = result.sigma_px * scale if len(result.fixation_points) <= 100 else 0
    for x, y in (result.fixation_points * scale).tolist():
        draw.circle((x, y), radius, outline="#ffffffc0", width=max(line // 2, 1))
        draw.circle((x, y), 1.5 * line, "white", "black")
    for x, y, positive in (result.click_points * (scale, scale, 1)).tolist():
        draw.circle((x, y), 5 * line, "#1a7f37" if positive else "#cf222e", "white")
        draw.line((x - 3 * line, y, x + 3 * line, y), "white", line)
        if positive:
            draw.line((x, y - 3 * line, x, y + 3 * line), "white", line)
    font = ImageFont.load_default(12 * line)
    for place, text, colour in labels:
        draw.text(place, text, colour, font, anchor="mm", stroke_width=line + 1, stroke_fill="black")
    return picture
