"""How a study was analysed, in words for a paper."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version

from gazeseg.gaze.lens import ASSUMED_WIDTH_DEG
from gazeseg.gaze.viewing import DEFAULTS
from gazeseg.models.faces.face import FEATURES
from gazeseg.models.faces.regions import ERRORS_IN_A_FACE, FEATURE_RADIUS
from gazeseg.names import counted, listed
from gazeseg.study.aois.outlining import Analysed
from gazeseg.study.options import StudyOptions
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.tables.output import Tables

_ASSUMED = {
    "monitor_diagonal_in": f"a monitor of {DEFAULTS['monitor_diagonal_in']:g} inches",
    "distance_in": f"a viewing distance of {DEFAULTS['distance_in']:g} inches",
    "image_fills_screen": "that the picture filled the screen",
    "image_scrolls": "that a long page was scrolled on a screen as wide as itself",
    "camera_width_deg": f"a scene camera that sees {ASSUMED_WIDTH_DEG}° across",
}
_SIGNS = {
    "!=": "was not",
    "<=": "was at most",
    ">=": "was at least",
    "<": "was under",
    ">": "was over",
    "==": "was",
    "=": "was",
}


def source_of_aois(analysed: Sequence[Analysed]) -> str:
    counts = Counter(
        f"labelled by the model {each.origin.model}" if each.origin.model else "read from a file" for each in analysed
    )
    if len(counts) == 1:
        return next(iter(counts))
    kind = " or ".join(kinds_of(analysed))
    return _joined((f"{source} for {counted(count, kind)}" for source, count in counts.items()), "and")


def kinds_of(analysed: Sequence[Analysed]) -> Counter[str]:
    if analysed and (world := analysed[0].world):
        return Counter({"scene video": len(world.footages)})
    return Counter("video" if each.film else "picture" for each in analysed)


def assumptions(scanpaths: Sequence[Scanpath]) -> list[str]:
    """What neither the recordings nor the options said."""
    names = {name for scanpath in scanpaths for name in scanpath.scale.assumed}
    if not names & {"monitor_diagonal_in", "distance_in"}:
        names -= {"image_fills_screen", "image_scrolls"}
    errors = {each.scale.accuracy_deg for each in scanpaths if "accuracy_deg" in each.scale.assumed}
    return [words for name, words in _ASSUMED.items() if name in names] + [
        f"a tracker error of {error:g}°" for error in sorted(errors)
    ]


def methods_of(analysed: Sequence[Analysed], tables: Tables, options: StudyOptions) -> str:
    scanpaths = [scanpath for each in analysed for scanpath in each.scanpaths]
    parts = (
        _data(analysed, scanpaths, tables, options),
        _aois(analysed, scanpaths, options),
        _measures(tables, options),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _data(
    analysed: Sequence[Analysed], scanpaths: Sequence[Scanpath], tables: Tables, options: StudyOptions
) -> Iterator[str]:
    people, pictures = (
        counted(len(tables.frames["quality"]), "participant"),
        _joined((counted(count, kind) for kind, count in kinds_of(analysed).items()), "and"),
    )
    trials = counted(len(scanpaths), "trial")
    yield f"Gaze from {people} on {pictures}, {trials} in all, was analysed with gazeseg {version('gazeseg')}."
    if "excluded" in tables:
        reasons = [_rule_in_words(rule) for rule in options.exclude]
        if options.max_lost_percent is not None:
            reasons.append(f"over {options.max_lost_percent:g}% of the samples were lost")
        further = counted(len(tables.frames["excluded"]), "further trial")
        yield f"We left out {further}, in which {_joined(reasons, 'or')}."
    detected = sum(scanpath.detected for scanpath in scanpaths)
    if detected < len(scanpaths):
        some = f" in {counted(len(scanpaths) - detected, 'trial')}" if detected else ""
        yield f"Fixations were taken from the recordings{some}."
    if detected:
        yield (
            f"In {counted(detected, 'trial')}, fixations were detected by a velocity threshold of 30° a second or "
            "three times the median speed, whichever was higher, and had to last 60 ms; gaze sampled below 25 Hz, or "
            "with an error of 2° or more, had instead to stay in one place for 150 ms."
        )
    if any(each.film and scanpath.detected for each in analysed for scanpath in each.scanpaths):
        yield "On video, smooth pursuit below that threshold counted as one fixation."
    if any(each.trial.interval_ms for each in scanpaths):
        yield (
            "The scene's motion through the camera's picture, measured by optical flow, was first taken out of the "
            "gaze, and smooth pursuit counted as one fixation."
        )
    if any(each.trial.is_mapped for each in scanpaths):
        yield (
            "Each fixation was mapped from one sharp frame of the scene video onto a reference picture, by a "
            "homography between their ORB features (Rublee et al., 2011), or was left out where the two did not match."
        )
    if options.correct_drift:
        yield (
            "From each recording we subtracted the one offset that best fitted its fixations to a model of where "
            "people tend to look."
        )


def _aois(analysed: Sequence[Analysed], scanpaths: Sequence[Scanpath], options: StudyOptions) -> Iterator[str]:
    yield f"Areas of interest (AOIs) were {source_of_aois(analysed)}, and were the same for all participants."
    if any(each.origin.model for each in analysed):
        yield "The model outlines the objects that the pooled fixations fall on."
    if analysed[0].world:
        yield (
            "Each fixation was taken from one sharp frame of the scene video, and pooled with those whose surroundings "
            "looked the same. Objects of different frames were one AOI where their outlines agreed after aligning the "
            "frames, or where they had moved and their DINOv2 features (Oquab et al., 2024) and colours agreed."
        )
    yield from _names_and_faces(analysed, options)
    if trackers := sorted({each.origin.tracker for each in analysed if each.origin.tracker}):
        yield (
            f"In video, each was followed through the frames by the model {_joined(trackers, 'and')}, which is "
            "SAM 2.1 (Ravi et al., 2024) on key frames and optical flow between them."
        )
    if analysed[0].world and analysed[0].origin.is_edited:
        yield "We edited the AOIs."
    elif edited := kinds_of([each for each in analysed if each.origin.is_edited]):
        yield f"We edited those of {_joined((counted(count, kind) for kind, count in edited.items()), 'and')}."
    if options.margin_deg:
        yield f"Each was widened by {options.margin_deg:g}°, up to halfway to its neighbours."
    errors = _range([scanpath.scale.accuracy_deg for scanpath in scanpaths], 1)
    outline = "outline before that" if options.margin_deg else "outline"
    yield (
        f"A fixation was assigned to the AOI that it lay on, or else to the nearest whose {outline} was within the "
        f"tracker's error of {errors}°."
    )
    if any(each.film for each in analysed):
        yield (
            "On video, that rule was applied to the gaze in each frame, and a fixation went to the AOI that it was on "
            "for longest. One was divided at a cut, and where the AOI under it came or went."
        )
    if any(aoi.parent for each in analysed for aoi in each.aois):
        yield "A fixation on a part of an AOI counted for both."
    degree = _range([scanpath.scale.pixels_per_degree for scanpath in scanpaths], 1)
    yield f"One degree of visual angle was {degree} image pixels."
    if assumed := assumptions(scanpaths):
        yield f"Where the set-up was not known, we assumed {_joined(assumed, 'and')}."


def _names_and_faces(analysed: Sequence[Analysed], options: StudyOptions) -> Iterator[str]:
    aois = [aoi for each in analysed for aoi in each.aois]
    if any(aoi.has_models_category for aoi in aois):
        words, examples = options.categories or [], list(options.examples)
        sources = [f"the words {listed(words, 20)}"] if words else []
        sources += [f"example pictures of {listed(examples, 20)}"] if examples else []
        choices = f" from {_joined(sources, 'and')}" if sources else ""
        yield f"Where we set no category ourselves, it was model-labelled by SigLIP (Zhai et al., 2023){choices}."
    if finders := sorted({each.origin.face_finder for each in analysed if each.origin.face_finder}):
        yield (
            f"All faces were located by the model {_joined(finders, 'and')}, whether or not they were looked at, "
            "each as an ellipse from the forehead to the chin."
        )
    if any(aoi.part_kind in FEATURES for aoi in aois):
        yield (
            f"A face at least {ERRORS_IN_A_FACE} times as long as the tracker's error was divided into the "
            "visible eyes, the nose and the mouth by limited-radius Voronoi tessellation (Hessels et al., 2016), "
            f"with a radius of {FEATURE_RADIUS:.0%} of its length."
        )
    if any(aoi.part_kind == "body" for aoi in aois):
        yield "A body was all of a person but the face, hair included."


def _measures(tables: Tables, options: StudyOptions) -> Iterator[str]:
    yield "Only the part of a fixation during which the picture was shown was counted."
    if tables.frames["trials"]["trial_duration_ms"].is_null().all():
        yield "The recordings had no start times, so only counts and durations of fixations were measured."
        return
    yield (
        "A visit was a run of fixations in one AOI, ended by a fixation elsewhere or by over 500 ms without one, "
        "and dwell time was the summed length of the visits."
    )
    if not tables.frames["trials"]["end_is_known"].all():
        yield "Where a trial's end was not recorded, we took it to end with its last gaze."
    if options.window:
        spans = (
            f"from {_moment(start, 'the onset')} to {_moment(end, 'the end')}" for start, end in options.window.values()
        )
        yield f"Measures were also taken {_joined(spans, 'and')}."
    if options.bin_ms:
        yield f"Time courses used bins of {options.bin_ms:g} ms."
    if options.window or options.bin_ms:
        yield "The time of a fixation that crossed a border was shared out, and it was counted where it began."
    if "categories" in tables:
        yield "A category's measures are the sums over its AOIs, averaged within and then across participants."


def _rule_in_words(rule: str) -> str:
    sign = next(sign for sign in _SIGNS if sign in rule)
    name, _, value = rule.partition(sign)
    return f"the {name.strip().replace('_', ' ')} {_SIGNS[sign]} {value.strip() or 'empty'}"


def _moment(text: str, default: str) -> str:
    if not text or text == "0":
        return default
    return f"{text} ms" if text.replace(".", "").isdecimal() else f"“{text.replace('_', ' ')}”"


def _joined(parts: Iterable[str], word: str) -> str:
    *others, last = parts
    return f"{', '.join(others)} {word} {last}" if others else last


def _range(values: Sequence[float], decimals: int) -> str:
    return " to ".join(dict.fromkeys(f"{value:.{decimals}f}" for value in (min(values), max(values))))
