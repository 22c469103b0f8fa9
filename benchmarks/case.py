"""What a benchmark case is. Peers import the case modules too, some on Python 3.9."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """One job, done by us and by the peers. A module in `cases/` lists its own in `CASES`.

    A side is `side(folder) -> job`. It loads its libraries and input, which is not timed, and
    returns the job, which is. A job may return a dict of figures to print. If that has `units`
    (such as effective draws), sides are compared by seconds a unit; if it has `seconds`, that
    replaces the measured time.

    Attributes:
        work: One line that says what is done.
        prepare: `prepare(folder, data)` writes the input files. `data` is the `--data` folder;
            a case that needs it raises FileNotFoundError when it is None.
        ours: Our sides by name, such as "eager" and "lazy".
        peers: The peers' sides. A name starts with the module that the side needs, as in
            "fewlab" or "fewlab poisson".
    """

    work: str
    prepare: Callable
    ours: dict[str, Callable]
    peers: dict[str, Callable] = field(default_factory=dict)
