"""Samples stored in format 1 (see make_samples.py) still open whole.

If a change breaks these tests, it breaks the samples that users have saved. Do not make the files
again: raise the format's number and keep reading this one.
"""

import hashlib
import json
import struct
from pathlib import Path

import numpy as np
import polars as pl
import polars_hash
import pytest

import polars_annot as an

FOLDER = Path(__file__).parent / "format-1"
EXTENDABLE = ["stratified", "panel", "cluster", "two-phase", "declared"]
NAMES = [*EXTENDABLE, "survey", "calibrated", "trimmed"]
every_sample = pytest.mark.parametrize("name", NAMES)


def stored(name):
    return pl.read_parquet(FOLDER / f"{name}.parquet")


def labelled(name):
    return an.attach(stored(name), FOLDER / f"{name}.csv", "y")


def record_of(sample):
    return json.loads(sample.schema["annot"].categories[0])


def is_weighted(sample):
    return bool({"calibration", "trim"} & record_of(sample).keys())


def weighted_mean(sample, label):
    rows = sample.filter("selected")
    weights = rows["annot_weight"] if is_weighted(sample) else 1 / rows["pi"]
    return np.average(rows[label].to_numpy(), weights=weights.to_numpy())


def salt(seed, purpose):
    digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


def row_keys(sample):
    """As docs/format.md defines them, in Python's integers."""
    record = record_of(sample)
    columns = [
        sample.select(polars_hash.col(name).nchash.xxh3_64() if text else name).to_series()
        for name in record.get("id", [])
        for text in [sample.schema[name] == pl.String]
    ]
    for values in zip(*(columns or [sample["annot_seal"] % 2**32]), strict=True):
        state = salt(record.get("seed", 0), "row")
        for value in values:
            key = (value ^ state) * 0x9E3779B97F4A7C15 % 2**64
            key = (key ^ key >> 32) * 0xBF58476D1CE4E5B9 % 2**64
            key = (key ^ key >> 32) * 0x94D049BB133111EB % 2**64
            state = key ^ key >> 32
        yield key


def leading(value):
    if value is None:
        return 0
    return (int.from_bytes(struct.pack("<d", value), "little") + 0x9E3779B9) >> 32 | 1


@every_sample
def test_seal_is_as_documented(name):
    sample, total = stored(name), 0
    for key, row in zip(row_keys(sample), sample.iter_rows(named=True), strict=True):
        total += key * (
            leading(row["pi"])
            + 0xD6E8FEB86659FD93 * row["selected"]
            + 0xCA5A826395121157 * row.get("scored", 0)
            + 0xA0761D6478BD642F * leading(row["annot_weight"] if is_weighted(sample) else None)
        )
    assert record_of(sample)["format"] == 1
    assert set(sample["annot_seal"] // 2**32) == {total % 2**64 >> 32}


@every_sample
def test_sheet_keys_are_as_documented(name):
    sample = stored(name)
    record = record_of(sample)
    tag = salt(record.get("seed", 0), "/".join(["sheet", *record.get("id", [])])) % 36**4
    pending = sample["selected"] & (sample["y"].is_null() if "y" in sample else True)
    expected = {(tag, key) for key, wanted in zip(row_keys(sample), pending, strict=True) if wanted}
    texts = pl.read_csv(FOLDER / f"{name}.csv")["annot_key"]
    assert {(int(text[1:5], 36), int(text[6:], 36)) for text in texts} == expected


@every_sample
def test_stored_sheet_labels_the_selected_rows(name):
    sample = labelled(name)
    assert sample["y"].equals(sample.select(pl.when("selected").then("truth")).to_series())


@every_sample
def test_mean_is_the_weighted_mean(name):
    found = an.estimate_mean(labelled(name).reverse().lazy(), "y").collect().row(0, named=True)
    assert found["estimate"] == pytest.approx(weighted_mean(stored(name), "truth"), rel=1e-9)
    assert found["ci_low"] < found["estimate"] < found["ci_high"]


def test_coefficients_are_the_weighted_sum_of_influence():
    rows = stored("panel").filter("selected")
    expected = (rows["truth"] / rows["pi"]).to_numpy() @ rows[
        "influence"
    ].struct.unnest().to_numpy()
    found = an.estimate_coefficients(labelled("panel"), "y", tune=False)
    assert found["term"].to_list() == ["intercept", "age"]
    assert found["estimate"].to_numpy() == pytest.approx(expected, rel=1e-9)


@every_sample
def test_lost_row_breaks_the_seal(name):
    with pytest.raises(an.SampleError, match="whole frame"):
        an.estimate_mean(labelled(name).head(-1), "y")


@pytest.mark.parametrize("name", ["calibrated", "trimmed"])
def test_edited_weights_break_the_seal(name):
    with pytest.raises(an.SampleError, match="whole frame"):
        an.estimate_mean(labelled(name).with_columns(pl.col("annot_weight") * 1.01), "y")


@pytest.mark.parametrize("name", EXTENDABLE)
def test_top_up_keeps_the_sample_and_its_sheet(name):
    before, after = stored(name), an.top_up(stored(name), 5, seed=9)
    new = after.filter(after["selected"] & ~before["selected"])
    assert after.filter(before["selected"])["selected"].all()
    assert (new["chat"].n_unique() if name == "cluster" else new.height) == 5
    assert set(new["wave"]) == {3 if name == "stratified" else 2}
    assert an.attach(after, FOLDER / f"{name}.csv", "y")["y"].equals(labelled(name)["y"])
    assert an.estimate_mean(after, "truth")["estimate"][0] == pytest.approx(
        weighted_mean(after, "truth")
    )


def test_sample_sealed_with_one_zero_opens():
    # Two rows, one with the id -0.0, which 0.1.0 sealed as 0.0.
    sample = stored("negative-zero")
    assert an.estimate_mean(sample, "y")["estimate"][0] == 0.5
    assert an.estimate_mean(an.trim(sample, 2), "y")["estimate"][0] == 0.5
    with pytest.raises(an.SampleError, match="whole frame"):
        an.estimate_mean(sample.head(1), "y")


def test_later_format_is_refused():
    sample = stored("cluster")
    text = json.dumps(record_of(sample) | {"format": 999})
    with pytest.raises(an.SampleError, match="format 999"):
        an.estimate_mean(sample.with_columns(annot=pl.lit(text, pl.Enum([text]))), "truth")
