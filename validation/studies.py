"""Runs whole studies for the tables of the docs, and the scripts that rewrite those tables."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import page
import simulate
from cases import FOLDER

Row = dict[str, Any]
Measure = Callable[[argparse.Namespace], dict[str, str]]


@dataclass
class Run:
    tables: dict[str, list[Row]]
    printed: str

    @property
    def points(self) -> list[Row]:
        return self.tables["points"]


def ready(name: str) -> Path:
    return FOLDER.parent / "config/studies" / f"{name}.cfg"


def rows_of(group: h5py.Group) -> list[Row]:
    columns = {key: data.asstr()[:] if data.dtype.kind == "O" else data[:] for key, data in group.items()}
    return [dict(zip(columns, values)) for values in zip(*columns.values())]


def run_in(folder: str, config: Path, options: argparse.Namespace, settings: Sequence[str] = (),
           status: int = 0) -> Run:
    """Reuses the points of earlier runs in the folder."""
    words = [word for setting in (*options.set, *settings) for word in ("--set", setting)]
    done = subprocess.run([options.program, config, *words, "--output", "results.h5"], cwd=folder, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode != status:
        raise SystemExit(f"{config}: exit {done.returncode}\n{done.stderr}")
    with h5py.File(Path(folder) / "results.h5") as file:
        return Run({name: rows_of(group) for name, group in file.items()}, done.stdout)


def run(config: Path | str, options: argparse.Namespace, settings: Sequence[str] = (), status: int = 0) -> Run:
    """Simulates a config, given as a file or as text, from nothing."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(config, str):
            Path(folder, "case.cfg").write_text(config)
        return run_in(folder, Path("case.cfg") if isinstance(config, str) else config, options, settings, status)


def pick(rows: list[Row], wanted: Mapping[str, Any]) -> Row:
    return next(row for row in rows if all(row[key] == value for key, value in wanted.items()))


def rewrite(description: str | None, measures: Mapping[str, tuple[str, Measure]]) -> None:
    """A script's main: each measure has a page, and gives the parts of it to replace."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("part", nargs="*", help=f"any of {', '.join(measures)}; by default all")
    simulate.add_options(parser)
    options = parser.parse_args()
    if unknown := set(options.part) - set(measures):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(measures)}")
    for name in options.part or measures:
        path, measure = measures[name]
        parts = measure(options)
        print(*parts.values(), sep="\n", flush=True)
        page.fill(page.DOCS / path, parts)
