import polars as pl
import pytest


@pytest.fixture
def frame():
    return pl.DataFrame({"id": range(200)}).with_columns(
        text=pl.format("réponse, number {}", "id"),
        model=pl.format("m{}", pl.col("id") % 2),
        judge=pl.col("id") % 3 == 0,
    )


@pytest.fixture
def sample(frame):
    return frame.annot.design_stratified(12, "model").annot.draw("id", seed=1)


@pytest.fixture
def sheet(sample, tmp_path):
    """The written sheet, with the id that each row's text shows."""
    sample.annot.write_sheet(tmp_path / "sheet.csv", columns="text")
    rows = pl.read_csv(tmp_path / "sheet.csv").drop("label")
    return rows.with_columns(id=pl.col("text").str.extract(r"(\d+)").cast(pl.Int64))


@pytest.fixture
def save(tmp_path):
    def save(text, name="done.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return save


@pytest.fixture
def items():
    return pl.DataFrame({"item": [1, 2, 3]})
