import exports
from test_cli import gazeseg
from test_messages import asc, end, start, variable


def test_it_says_what_is_in_a_folder_and_what_is_needed_with_no_model(tmp_path):
    exports.write(tmp_path / "exports", exports.gazepoint()[0] | exports.smi()[0] | {"blinks.csv": "a,b\n1,2"})
    done = gazeseg("inspect", tmp_path / "exports", cache_dir=tmp_path / "cache")
    assert done.returncode == 0 and not (tmp_path / "cache").exists()
    for line in (
        "Format: Gazepoint",
        "Participants (1): P1",
        "astronaut ×1",
        "4 fixations",
        "pass --screen",
        "--image-rect",
    ):
        assert line in done.stdout
    assert "1 × astronaut.jpg" in done.stdout and "hunter2" not in done.stdout
    given = gazeseg("inspect", tmp_path / "exports", "--screen", "1920x1080", "--image-rect", "704,284,512,512")
    assert given.stdout.count("Still needed: nothing") == 2


def test_it_shows_a_refused_files_variables_and_advice_that_can_be_pasted(tmp_path):
    lines = [
        (1050, "go\x1b[2J"),
        (1100, 200, 5, 6),
        end(2000),
        variable(2001, "cue", "a.png"),
        variable(2001, "it's", "b.png"),
    ]
    (path,) = exports.write(tmp_path, {"p.asc": asc(start(1000), *lines)})
    done = gazeseg("inspect", path)
    assert done.returncode == 1 and "cue: a.png" in done.stdout and "1 × go?[2J" in done.stdout
    assert """pass --column stimulus=cue or --column 'stimulus=it'"'"'s'""" in done.stdout
    assert "b.png ×1" in gazeseg("inspect", path, "--column", "stimulus=it's").stdout
