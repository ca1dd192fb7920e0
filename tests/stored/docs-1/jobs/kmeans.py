"""k-means, as a loop of vectorised jobs on made-up points.

python jobs/kmeans.py [--rounds N] [-r RUNNER] [-c CONFIG]
"""

import argparse
from collections.abc import Iterator

import numpy as np

from mrtools import from_dfs, mapreduce, to_dfs

Sums = Iterator[tuple[int, np.ndarray]]


class Nearest:
    """For each centre, the sum of the points nearest to it, with their number as a last column."""

    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres

    def __call__(self, _: list[None], blocks: list[np.ndarray]) -> Sums:
        points = np.vstack(blocks)
        nearest = ((points[:, None] - self.centres) ** 2).sum(axis=2).argmin(axis=1)
        counted = np.column_stack([points, np.ones(len(points))])
        for centre in np.unique(nearest).tolist():
            yield centre, counted[nearest == centre].sum(axis=0)


def add(centre: int, sums: Iterator[np.ndarray]) -> Sums:
    yield centre, sum(sums)


parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("-r", "--runner")
parser.add_argument("-c", "--config")
args = parser.parse_args()

rng = np.random.default_rng(0)
clouds = [rng.normal(middle, 1, (10_000, 2)) for middle in ([0, 0], [10, 0], [0, 10])]
points = to_dfs((None, cloud) for cloud in clouds)
centres = np.array([[2.0, 2.0], [7.0, 1.0], [1.0, 7.0]])

for _ in range(args.rounds):
    sums = mapreduce(
        points,
        map=Nearest(centres),
        reduce=add,
        combine=True,
        vectorized=True,
        runner=args.runner,
        config=args.config,
    )
    for centre, total in from_dfs(sums):
        centres[centre] = total[:-1] / total[-1]

for x, y in centres:
    print(f"{x:.3f}\t{y:.3f}")
