"""A study's results, and the files that hold them."""

import json
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from tqdm import tqdm

from gazeseg.core.aoi_file import to_coco
from gazeseg.core.faces import Blur
from gazeseg.core.track_file import add_tracks, label_frames, label_image
from gazeseg.engine import Engine
from gazeseg.folder import AOIS, REPORT, check_folder, replace_results, with_record
from gazeseg.names import file_stems
from gazeseg.progress import Progress, progress_bars
from gazeseg.study.aois.numbers import check_numbers
from gazeseg.study.aois.outlining import Analysed, Film
from gazeseg.study.methods import source_of_aois
from gazeseg.study.options import StudyOptions
from gazeseg.study.report import Shown, render_report
from gazeseg.study.tables.building import Measured
from gazeseg.study.tables.dictionary import dictionary_rows
from gazeseg.study.tables.output import Tables, to_csv

if TYPE_CHECKING:
    from gazeseg.study.glasses.world import World


class Results:
    def __init__(
        self,
        stimuli: list[Analysed],
        measured: Measured,
        notes: list[str],
        options: StudyOptions,
        model: str,
        inputs: list[Path],
        engine: Engine,
        progress: bool | Progress,
    ) -> None:
        self.stimuli = stimuli
        self.tables = Tables(measured.tables)  # by their files' names, each a list of rows
        self.frames = self.tables.frames  # the same as polars frames
        self.notes = notes  # what was left out or assumed
        self._measured, self._options, self._model = measured, options, model
        self._inputs, self._engine, self._progress = inputs, engine, progress

    def coco(self) -> dict[str, Any]:
        """The AOI file's content."""
        if world := self.stimuli[0].world:
            return world.coding.content()
        stimuli = {each.stimulus.name: (each.image.size, each.outlines) for each in self.stimuli}
        content = to_coco(stimuli, f"AOIs {source_of_aois(self.stimuli)}")
        for image, each in zip(content["images"], self.stimuli, strict=True):
            origin = each.origin
            models = {"model": origin.model, "face_finder": origin.face_finder, "tracker": origin.tracker}
            image |= {name: title for name, title in models.items() if title}
            image |= {"edited": True} if origin.is_edited else {}
            image["last_number"] = origin.last_number
            image["before_edits"] = {str(number): list(point) for number, point in each.anchors().items()}
            if each.film:
                add_tracks(content, image, each.film.outlines, each.film.video.times_ms)
        return content | ({"margin_deg": self._options.margin_deg} if self._options.margin_deg else {})

    def files(self) -> Iterator[tuple[str, bytes]]:
        """Each one's path within the results' folder, and its content."""
        options = self._options.model_dump(mode="json", exclude_defaults=True, exclude={"model"})
        return with_record(self._files(), self._model, options | {"detail": self._options.detail})

    def write(self, folder: str | os.PathLike[str], overwrite: bool = False) -> Path | None:
        """Earlier results stay until the new ones are complete.

        An earlier AOI file may hold the user's edits, so one that differs is renamed. Gives its new path.
        """
        folder = Path(folder)
        images = {each.stimulus.name: each.stimulus.source for each in self.stimuli}
        paths = {name: source for name, source in images.items() if isinstance(source, Path)}
        inputs = [*self._inputs, *paths.values()]
        check_folder(folder, overwrite, inputs)
        check_numbers(folder, self.stimuli)
        return replace_results(folder, self.files(), paths, inputs, overwrite)

    def _files(self) -> Iterator[tuple[str, bytes]]:
        for name, frame in self.frames.items():
            yield f"{name}.csv", to_csv(frame)
        columns = {name: frame.columns for name, frame in self.frames.items()}
        yield "dictionary.csv", to_csv(pl.DataFrame(list(dictionary_rows(columns))))
        has_video = any(each.film or each.world for each in self.stimuli)
        yield AOIS, json.dumps(self.coco(), indent=None if has_video else 1).encode()
        for each, stem in zip(self.stimuli, file_stems([each.stimulus.name for each in self.stimuli]), strict=True):
            if each.film:
                yield from self._video_files(each.film, stem, each.blur)
            elif each.world:
                yield from self._glasses_files(each.world, each.blur)
            else:
                yield f"labels/{stem}.png", label_image(each.outlines, each.image.size)
        shown: list[Shown] = []
        if self._options.figures:
            yield from self._figures(shown)
        report = render_report(
            self.stimuli, self.tables, self._measured, shown, self.notes, self._options, self._inputs, self._engine
        )
        yield REPORT, report.encode()

    def _video_files(self, film: Film, stem: str, blur: Blur | None) -> Iterator[tuple[str, bytes]]:
        from gazeseg.video.review import review_video  # which needs the `video` extra

        with progress_bars(film.video.name, self._progress) as progress:
            if self._options.label_frames:
                yield from label_frames(film.outlines, f"labels/{stem}", progress)
            if self._options.figures:
                yield f"review/{stem}.mp4", review_video(film.video, film.outlines, progress, film.gaze.marks, blur)

    def _glasses_files(self, world: World, blur: Blur | None) -> Iterator[tuple[str, bytes]]:
        from gazeseg.study.glasses.gallery import gallery_pages  # which need the `video` extra
        from gazeseg.study.glasses.pictures import review_files

        if self._options.figures:
            for footage in world.footages:
                with progress_bars(footage.name, self._progress) as progress:
                    yield from review_files(world, footage, blur, progress)
            yield from gallery_pages(world)

    def _figures(self, shown: list[Shown]) -> Iterator[tuple[str, bytes]]:
        # Imported here, since matplotlib takes most of a second.
        from gazeseg.study.figures.gallery import stimulus_figures, study_figures

        bin_ms = self._options.bin_ms
        in_turn = stimulus_figures(self.stimuli, self._measured, bin_ms, self._engine)
        of_stimuli = tqdm(
            in_turn, "drawing", len(self.stimuli), unit="stimulus", disable=self._progress is not True, delay=1
        )
        for drawn in chain(study_figures(self._measured, bin_ms), chain.from_iterable(of_stimuli)):
            shown.append(
                Shown(drawn.name, drawn.stimulus, drawn.caption, drawn.preview or drawn.svg, drawn.preview is None)
            )
            yield f"figures/{drawn.name}.svg", drawn.svg
            yield f"figures/{drawn.name}.png", drawn.png
