"""python -m benchmarks.faults [--faults 200] [--seed 0] [--without-fence] [--without-limit]"""

import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.faults.run import run


@click.command()
@click.option("--faults", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--without-fence", is_flag=True, help="Remove a safeguard, to see the run fail.")
@click.option("--without-limit", is_flag=True, help="Likewise, collect past the limit.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder for logs and data.")
def main(
    faults: int, seed: int, without_fence: bool, without_limit: bool, keep: Path | None
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        report = run(folder, faults, seed, fence=not without_fence, limit=not without_limit)
    click.echo(json.dumps(report, indent=2, ensure_ascii=False))
    sys.exit(bool(report["broken_promises"]))


main()
