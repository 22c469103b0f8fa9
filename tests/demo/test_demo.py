import re
import subprocess
import sys
from importlib.resources import files

import polars as pl
import pytest

from polars_annot.demo.jobs import boeing_share, late_arrivals, read

NUMBER = r"\s*(-?\d+\.\d+)"
INTERVAL = rf"{NUMBER} \[{NUMBER},{NUMBER}\]"
LINE = re.compile(rf"^(.+?){NUMBER}{INTERVAL}{INTERVAL}\s+([\d,]+)\s+([\d,]+)$", re.MULTILINE)


@pytest.fixture(scope="module")
def jobs():
    return late_arrivals(), boeing_share()


def test_command_prints_both_jobs(jobs, tmp_path):
    command = [sys.executable, "-W", "error", "-m", "polars_annot"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert done.stdout.isascii()
    assert "nycflights13" in done.stdout
    lines = LINE.findall(done.stdout)
    assert [line[0] for line in lines] == [name for job in jobs for name in job.names]
    figures = ["estimate", "ci_low", "ci_high"]
    expected = [
        (census, *planned, *uniform)
        for job in jobs
        for census, planned, uniform in zip(
            job.census, job.planned[figures].rows(), job.uniform[figures].rows(), strict=True
        )
    ]
    for line, values in zip(lines, expected, strict=True):
        assert [float(text) for text in line[1:8]] == pytest.approx(values, abs=5.1e-4)


def test_planned_estimates_are_near_the_census_and_worth_more_than_their_labels(jobs):
    for job in jobs:
        assert (
            (job.planned["estimate"] - pl.Series(job.census)).abs() < 4 * job.planned["se"]
        ).all()
        assert (job.planned["n_effective"] > job.planned["n_labeled"]).all()
        assert job.planned["n_labeled"][0] == job.uniform["n_labeled"][0]


def test_labelling_everything_gives_the_census_column():
    for job in (late_arrivals(read("arrivals").height), boeing_share(read("aircraft").height)):
        assert job.planned["estimate"].to_list() == pytest.approx(job.census, rel=1e-9)


def test_data_is_under_a_megabyte():
    tables = [
        file for file in files("polars_annot.demo").iterdir() if file.name.endswith("parquet")
    ]
    assert 0 < sum(len(file.read_bytes()) for file in tables) < 1_000_000
