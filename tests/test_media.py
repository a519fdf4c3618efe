"""Reading video: containers, clocks, geometry, damage and cuts. And the store of masks over time."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clips
from gazeseg import Mask
from gazeseg.errors import InvalidVideo, TooLarge
from gazeseg.masks.mask import label_map
from gazeseg.masks.png import labels_png
from gazeseg.masks.track import Track
from gazeseg.progress import unreported
from gazeseg.video import media

KINDS = [
    ("mp4", "libx264"),
    ("mov", "mpeg4"),
    ("mkv", "libx264"),
    ("webm", "libvpx"),
    ("avi", "libx264"),
    ("avi", "mpeg4"),
    ("wmv", "wmv2"),
    ("mpg", "mpeg2video"),
]


@pytest.mark.parametrize(("suffix", "codec"), KINDS)
def test_any_frame_comes_in_any_order_at_its_time(tmp_path, monkeypatch, suffix, codec):
    monkeypatch.setattr(media, "_HELD_BYTES", 200_000)
    video = clips.read(clips.write(tmp_path / f"clip.{suffix}", clips.numbered(75), codec=codec, g=12, b="2M"))
    assert video.size == (96, 64)
    assert video.times_ms == pytest.approx(np.arange(76) * 40)
    for wanted in (range(75), range(74, -1, -1), [1, 50, 74], [61], [70, 13, 12, 0]):
        assert [clips.number_of(frame) for frame in video.frames(wanted)] == list(wanted)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_frames_keep_uneven_times_and_a_late_start(tmp_path, suffix):
    times = [200, 220, 300, 310, 900, 940]
    video = clips.read(clips.write(tmp_path / f"clip.{suffix}", clips.numbered(6), times, bf=0))
    assert video.times_ms[:-1] == pytest.approx(times)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_it_is_turned_as_a_player_turns_it(tmp_path, degrees, mirrored):
    frames = clips.numbered(2)
    path = clips.write(
        tmp_path / "clip.mp4", frames, prepare=lambda it: it.set_display_rotation(degrees, hflip=mirrored)
    )
    expected = np.rot90(frames[0], degrees // 90)[:, :: -1 if mirrored else 1]
    video = clips.read(path)
    assert video.size == expected.shape[1::-1]
    assert ((video.frame(0).rgb() > 128) == (expected > 128)).mean() > 0.99


def test_wide_pixels_widen_it(tmp_path):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = clips.Fraction(3, 2)

    video = clips.read(clips.write(tmp_path / "clip.mp4", clips.numbered(2), prepare=widen))
    assert video.size == (144, 64)
    assert (video.frame(1).rgb()[0, :, 0] > 128).sum() == 24


def busy_frames():
    return [clips.with_ball(np.roll(clips.backdrop(), 3 * number, 1), 40 + 4 * number) for number in range(50)]


@pytest.mark.parametrize(("suffix", "codec"), KINDS[:-1])
def test_a_file_that_was_cut_short_says_where(tmp_path, suffix, codec):
    path = tmp_path / f"clip.{suffix}"
    options = {"movflags": "faststart"} if suffix == "mp4" else {}
    data = clips.write(path, busy_frames(), codec=codec, container_options=options, g=5).read_bytes()
    path.write_bytes(data[: len(data) // 2])
    where = r"after [\d,]+ bytes" if suffix == "mov" else r"after frame [12]\d, at [01]\.\d\d s"
    with pytest.raises(InvalidVideo, match=f"clip.{suffix}: .*{where}"):
        clips.read(path)


def test_damage_in_the_middle_says_where(tmp_path):
    path = clips.write(tmp_path / "clip.mp4", busy_frames(), g=5)
    with av.open(path) as container:
        start, size = [(each.pos, each.size) for each in container.demux() if each.is_keyframe][5]
    data = bytearray(path.read_bytes())
    data[start + 200 : start + size] = bytes(size - 200)
    path.write_bytes(data)
    with pytest.raises(InvalidVideo, match=r"damaged or cut short after frame 2\d"):
        clips.read(path)


def test_what_is_no_video_is_refused_and_a_playlist_is_not_followed(tmp_path):
    real = clips.write(tmp_path / "real.mp4", clips.numbered(9))
    for content, words in ((b"", "empty"), (b"ffconcat version 1.0\nfile real.mp4\n", "not an MP4")):
        (tmp_path / "clip.mp4").write_bytes(content)
        with pytest.raises(InvalidVideo, match=words):
            clips.read(tmp_path / "clip.mp4")
    with pytest.raises(TooLarge, match="over 8 frames"):
        media.read_video(real, "real.mp4", unreported, 8)


def test_cuts_are_found_and_a_flash_or_a_pan_is_none(tmp_path):
    one, other = clips.backdrop(), clips.backdrop(1)
    flash = (one * 1.4).astype(np.uint8)
    frames = [one, one, flash, np.roll(one, 12, 1), np.roll(one, 24, 1), other, other, one]
    video = clips.read(clips.write(tmp_path / "clip.mp4", frames, crf=12))
    assert video.settings.tolist() == [0, 0, 0, 0, 0, 1, 1, 0]
    assert video.moments == [0, 2, 3, 4, 5, 7]


def test_action_that_builds_up_is_no_cut(tmp_path):
    random, frames = np.random.default_rng(0), [clips.backdrop()]
    for width in (80, 130, 170, 210, 240, 240):
        frames.append(frames[-1].copy())
        frames[-1][:, :width] = random.integers(0, 256, (30, 40, 1)).repeat(8, 0).repeat(8, 1)[:, :width]
    assert not clips.read(clips.write(tmp_path / "clip.mp4", frames, crf=12)).settings.any()


def test_a_fast_scroll_is_no_cut(tmp_path):
    page = np.concatenate([clips.backdrop(number) for number in range(3)])
    frames = [page[top : top + 240] for top in (0, 110, 220, 330, 220, 110, 0)]
    assert not clips.read(clips.write(tmp_path / "clip.mp4", frames, crf=12)).settings.any()


SHAPES = [Mask(3, 2), *(Mask.from_array(np.arange(6).reshape(2, 3) % step == 0) for step in (2, 3))]
PUTS = st.lists(st.tuples(st.integers(0, 11), st.integers(1, 5), st.sampled_from(SHAPES)), max_size=8)


@given(PUTS, PUTS)
def test_a_track_holds_what_a_list_of_frames_would(puts, more):
    tracks, lists = [Track(3, 2), Track(3, 2)], [[SHAPES[0]] * 17 for _ in range(2)]
    for track, frames, own in zip(tracks, lists, (puts, more), strict=True):
        for first, length, mask in own:
            track.put(first, first + length, mask)
            frames[first : first + length] = [mask] * length
    tracks[0].add(tracks[1])
    frames = [one | other for one, other in zip(*lists, strict=True)]
    assert [tracks[0].at(number) for number in range(17)] == frames
    assert [each for first, end in tracks[0].stretches() for each in range(first, end)] == [
        number for number, mask in enumerate(frames) if mask.area
    ]
    assert len(tracks[0].spans) == sum(
        bool(now.area) and now != then for then, now in zip([None, *frames], frames, strict=False)
    )


@given(st.integers(0, 999))
def test_a_label_image_has_each_number(seed):
    labels = np.random.default_rng(seed).choice([0, 1, 7, 255], (5, 6))
    masks = {number: Mask.from_array(labels == number) for number in (1, 7, 255)}
    assert (clips.labels_in(labels_png(masks, 6, 5)) == labels).all() and (label_map(masks, 6, 5) == labels).all()
