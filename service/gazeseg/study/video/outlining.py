"""One video's AOIs: given or found, then edited, then widened; and each look's."""

from collections import Counter, defaultdict
from collections.abc import Collection

from gazeseg.core.naming import Namer
from gazeseg.core.scene import Scene
from gazeseg.core.tracked import TrackedScene
from gazeseg.errors import InvalidRequest
from gazeseg.images import ImageInfo
from gazeseg.names import listed
from gazeseg.study.aois.describing import label_aois
from gazeseg.study.aois.edits import check_titles
from gazeseg.study.aois.given import GivenAois, Origin
from gazeseg.study.aois.outlining import NOTABLE_LOSS, Analysed, Describers, Film, as_measured, in_order
from gazeseg.study.options import Edits
from gazeseg.study.scanpaths import Scanpath
from gazeseg.study.stimuli import Stimulus
from gazeseg.study.video.editing import TrackEditor
from gazeseg.study.video.faces import add_faces
from gazeseg.study.video.finding import find_objects
from gazeseg.study.video.gaze import PooledGaze
from gazeseg.video.passes import Passes
from gazeseg.video.views import FrameViews


def outline_video(
    stimulus: Stimulus,
    passes: Passes,
    views: FrameViews,
    scanpaths: list[Scanpath],
    given: GivenAois,
    edits: Edits,
    margin_deg: float,
    describers: Describers,
    notes: list[str],
) -> Analysed:
    video, finder, is_given = passes.video, describers.face_finder, given.covers(stimulus)
    own_notes: list[str] = []
    if is_given:
        tracked, origin = given.tracks_of(stimulus, scanpaths, len(video))
    else:
        tracked = find_objects(passes, PooledGaze(scanpaths, 0), views, finder, own_notes)
        origin = Origin(views.bundle.title, tracker=passes.tracker.bundle.title)
    if finder and not origin.face_finder:
        first_id = max([origin.last_number, *tracked.objects]) + 1
        add_faces(tracked, video, views, finder, first_id, not is_given, passes.progress)
        origin = origin._replace(face_finder=finder.title)
    last_number = max([origin.last_number, *tracked.objects])
    # The model's outlines lose their overlaps for good. The user's keep them, so that no later edit finds a hole.
    before = tracked.settled(keeps_shapes=is_given)
    editor = TrackEditor(before.copy(), last_number, passes, views)
    outlines = before
    try:
        if edits.has_edits:
            editor.edit(edits)
            tracked, outlines = editor.tracked, editor.tracked.settled(keeps_shapes=True)
        check_titles(list(outlines.objects.values()))
    except InvalidRequest as error:
        raise InvalidRequest(f"{stimulus.name}: {error}") from None
    if describers.namer:
        _label(outlines, passes, views, describers.namer, editor.categorised, describers.keeps_labels)
    by_number = set() if is_given else editor.by_number
    if by_number:
        own_notes.append("numbers can change with the settings or the data, so pass `aois` with your edits")
    gone = [each.title for each in tracked.objects.values() if each.id not in outlines.objects]
    if gone and (is_given or edits.has_edits):
        own_notes.append(f"AOI {listed(gone, 10)} has no pixel of its own in any frame, and is left out")
    if not outlines.objects:
        own_notes.append("it has no AOIs")

    gaze, margin_px = PooledGaze(scanpaths, margin_deg), margin_deg * views.scale.pixels_per_degree
    measured, mean_areas = _measure(outlines, gaze, passes, margin_px, describers.adds_bodies, own_notes)
    notes += [f"{stimulus.name}: {note}" for note in own_notes]
    visible = {number: list(track.stretches()) for number, track in measured.tracks.items()}
    return Analysed(
        stimulus,
        ImageInfo("", *video.size),
        in_order(sorted(measured.objects.values(), key=lambda each: each.id)),
        in_order(outlines.objects.values()),
        scanpaths,
        origin._replace(is_edited=origin.is_edited or edits.has_edits, last_number=editor.last_number),
        Scene(),
        by_number,
        Film(video, outlines, before, gaze, visible),
        areas=mean_areas,
    )


def _measure(
    outlines: TrackedScene, gaze: PooledGaze, passes: Passes, margin_px: float, adds_bodies: bool, notes: list[str]
) -> tuple[TrackedScene, dict[int, int]]:
    """Assigns the gaze. Gives the AOIs as they were measured, and each one's mean area while it is visible."""
    video, measured = passes.video, TrackedScene(outlines.size, outlines.frames)
    pixel_ms, visible_ms = Counter[int](), Counter[int]()
    covered, drawn = Counter[int](), Counter[int]()
    for stretch in outlines.stretches():
        scene = as_measured(stretch.scene, margin_px, adds_bodies)
        covered.update({each.id: each.shape.area - each.area for each in stretch.scene.parts_of(None)})
        drawn.update({each.id: each.shape.area for each in stretch.scene.parts_of(None)})
        gaze.assign(scene, stretch.first, stretch.end)
        measured.record(stretch._replace(scene=scene))
        lasts_ms = round(1000 * (video.times_ms[stretch.end] - video.times_ms[stretch.first])) + 1
        pixel_ms.update({each.id: each.area * lasts_ms for each in scene.visible})
        visible_ms.update({each.id: lasts_ms for each in scene.visible})
        passes.progress("measuring", stretch.end, len(video))
    gaze.divide_at_changes(measured.tracks)
    gaze.conclude()
    if losers := [outlines.objects[each].title for each in drawn if covered[each] > NOTABLE_LOSS * drawn[each]]:
        notes.append(f"an overlap goes to the smaller AOI, so {listed(losers, 10)} lose pixels, and the looks on those")
    return measured, {number: round(pixel_ms[number] / visible_ms[number]) for number in visible_ms}


def _label(
    tracked: TrackedScene, passes: Passes, views: FrameViews, namer: Namer, categorised: Collection[int], keeps: bool
) -> None:
    """Each in the frame where it is largest."""
    by_frame = defaultdict(set)
    for each in tracked.objects.values():
        if not each.part_kind:
            by_frame[each.frame].add(each.id)
    for frame in passes.video.frames(sorted(by_frame)):
        scene = tracked.scene_at(frame.number)
        with views.of(frame) as view:
            label_aois(scene, namer, view, categorised, keeps, only=by_frame[frame.number])
        tracked.objects |= {number: scene.objects[number] for number in by_frame[frame.number]}
