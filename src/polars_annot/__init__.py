"""Plan which rows to label, draw them, and estimate with intervals that hold, inside Polars."""

from polars_annot import namespace as namespace
