"""`python -m polars_annot`: both jobs, on real flight data."""

from polars_annot.demo.report import report

if __name__ == "__main__":
    print(report())
