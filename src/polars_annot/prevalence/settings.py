"""How long to run, and the limits on what a run may hold."""

from dataclasses import dataclass

from polars_annot.core.arguments import whole
from polars_annot.core.errors import ArgumentError

LEAST_ESS = 400
MOST_RHAT = 1.01
FIRST_DRAWS = 500

MOST_VALUES = 2**28  # numbers in all kept draws: 2 GB
MOST_LABELS = 10**8  # rows of `Posterior.labels()`


@dataclass(frozen=True)
class Settings:
    """The arguments of `gibbs` that describe the run."""

    chains: int
    warmup: int
    draws: int | None
    max_draws: int
    thin: int
    seed: int
    threads: int | None
    progress: bool | None

    def __post_init__(self) -> None:
        whole("chains", self.chains)
        whole("warmup", self.warmup, least=0)
        whole("max_draws", self.max_draws, least=4)
        whole("thin", self.thin)
        for name, value in (("draws", self.draws), ("threads", self.threads)):
            if value is not None:
                whole(name, value)

    @property
    def first_draws(self) -> int:
        """The draws a chain after which the diagnostics are first read."""
        return self.draws or min(FIRST_DRAWS, self.max_draws)


def require_room_for_draws(n_draws: int, width: int) -> None:
    """Refuse to keep more draws than `MOST_VALUES` allows."""
    if n_draws * width > MOST_VALUES:
        raise ArgumentError(
            f"{n_draws:,} draws of {width:,} numbers pass the limit of {MOST_VALUES:,} kept "
            "numbers. Keep fewer `draws` with a larger `thin`, or use `Posterior.stream`."
        )


def require_room_for_labels(n_draws: int, n_rows: int) -> None:
    """Refuse more label draws than `MOST_LABELS` allows."""
    if n_draws * n_rows > MOST_LABELS:
        raise ArgumentError(
            f"{n_draws:,} draws of {n_rows:,} rows' labels pass the limit of {MOST_LABELS:,} "
            "labels. Choose rows with `store_labels=<Boolean expression>`, keep fewer `draws`, "
            "or use `assignments()`."
        )
