"""Conjugate priors on fractions. Each is a Dirichlet tree."""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.errors import ArgumentError
from polars_annot.prevalence.bins import PerBin, per_bin, require_numbers, require_same_bins


class Nodes(NamedTuple):
    """A tree: the bins first, children before their parents, the root last."""

    parent: list[int]
    concentration: list[float]


@dataclass(frozen=True)
class GeneralizedDirichlet:
    """A stick-breaking prior for ordered bins (Connor and Mosimann 1969).

    Bin k takes a Beta(a[k], b[k]) part of what the bins before it left. The last takes the rest.

    Args:
        a: One number, or one for each bin but the last.
        b: Likewise.

    Examples:
        >>> df = pl.DataFrame({"low": [1.0, 0.5], "mid": [0.2, 1.0], "high": [0.0, 0.4]})
        >>> prior = an.GeneralizedDirichlet(a=[2, 1], b=[3, 1])
        >>> df.annot.estimate_prevalence(["low", "mid", "high"], prior=prior, seed=1).height
        3
    """

    a: PerBin
    b: PerBin

    def __post_init__(self) -> None:
        require_numbers("a", self.a)
        require_numbers("b", self.b)


@dataclass(frozen=True)
class DirichletTree:
    """A prior for bins in nested groups (Dennis 1991): a Dirichlet splits each group's share.

    Args:
        branches: Maps a bin to its concentration, and a group's name to a pair of the group's
            concentration and its own branches.

    Examples:
        >>> df = pl.DataFrame({"cat": [1.0, 0.5], "dog": [0.2, 1.0], "car": [0.0, 0.4]})
        >>> prior = an.DirichletTree({"animal": (1, {"cat": 5, "dog": 5}), "car": 1})
        >>> df.annot.estimate_prevalence(["cat", "dog", "car"], prior=prior, seed=1).height
        3
    """

    branches: Mapping[Any, Any]

    def __post_init__(self) -> None:
        _leaves(self.branches)


type Prior = PerBin | GeneralizedDirichlet | DirichletTree


def nodes_of(prior: Prior, bins: pl.Series) -> Nodes:
    """The prior as a tree over `bins`."""
    n_bins = len(bins)
    if isinstance(prior, DirichletTree):
        require_same_bins("prior", _leaves(prior.branches), bins)
        nodes = Nodes([0] * n_bins, [0.0] * n_bins)
        _add_group(nodes, 0.0, prior.branches, {bin: k for k, bin in enumerate(bins)})
        return nodes
    if isinstance(prior, GeneralizedDirichlet):
        a, b = per_bin("prior.a", prior.a, bins[:-1]), per_bin("prior.b", prior.b, bins[:-1])
        # Node root - k holds the bins from k on.
        root = 2 * n_bins - 2
        parent = [*range(root, n_bins - 1, -1), n_bins, *range(n_bins + 1, root + 2)]
        return Nodes(parent, [*a, *reversed(b), 0.0])
    return Nodes([n_bins] * (n_bins + 1), [*per_bin("prior", prior, bins), 0.0])


def _leaves(branches: object) -> list[Hashable]:
    if not isinstance(branches, Mapping) or not branches:
        raise ArgumentError(
            f"A `DirichletTree` takes a dict with at least one branch, got {branches!r}. Write "
            "it as {'bin': 1.0, 'group': (1.0, {'other bin': 1.0, ...})}."
        )
    leaves: list[Hashable] = []
    for name, branch in branches.items():
        if isinstance(branch, tuple | list) and len(branch) == 2:
            number(f"branches[{name!r}][0]", branch[0])
            leaves += _leaves(branch[1])
        elif isinstance(branch, Collection):
            raise ArgumentError(
                f"Branch {name!r} is {branch!r}. Give a bin its concentration, and a group a "
                "pair (concentration, {branches})."
            )
        else:
            number(f"branches[{name!r}]", branch)
            leaves.append(name)
    return leaves


def _add_group(
    nodes: Nodes, concentration: float, branches: Mapping[Any, Any], place: Mapping[Any, int]
) -> int:
    children = []
    for name, branch in branches.items():
        if isinstance(branch, tuple | list):
            children.append(_add_group(nodes, float(branch[0]), branch[1], place))
        else:
            children.append(place[name])
            nodes.concentration[place[name]] = float(branch)
    node = len(nodes.parent)
    nodes.parent.append(node)
    nodes.concentration.append(concentration)
    for child in children:
        nodes.parent[child] = node
    return node
