"""The names of stimuli, as recordings and AOI files spell them."""

import re
from unicodedata import normalize
from urllib.parse import unquote

MEDIA_FILE = re.compile(r"\.(jpe?g|png|webp|bmp|tiff?|gif|avi|mp4|wmv|mkv|mov)$", re.IGNORECASE)


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path.strip())[-1]


def key_of(name: str) -> str:
    """Names match without their folder, their extension and their letter case."""
    return MEDIA_FILE.sub("", normalize("NFC", unquote(base_name(name)))).casefold()
