"""The `gazeseg` command."""

import argparse
from importlib.metadata import version

from gazeseg.commands import analyze, check, inspect, prepare, segment, serve, track, worker
from gazeseg.commands.shell import run_command


def main() -> None:
    parser = argparse.ArgumentParser(prog="gazeseg", description="Which object is this person looking at?")
    parser.add_argument("--version", action="version", version=version("gazeseg"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module, summary in (
        ("serve", serve, "run the HTTP server"),
        ("segment", segment, "find the objects in one image, with no server"),
        ("analyze", analyze, "find a study's areas of interest, and measure them"),
        ("track", track, "follow objects through a video"),
        ("inspect", inspect, "show what is in recordings, and which flags they need"),
        ("worker", worker, "run the model for servers that share a Redis"),
        ("prepare", prepare, "download and prepare a model ahead of its first use"),
        ("check", check, "compare CUDA's masks with the CPU's, and time both"),
    ):
        command = commands.add_parser(name, help=summary, description=summary)
        module.add_flags(command)
        command.set_defaults(command=module.run)
    run_command(parser)
