"""k-means, as a loop of vectorised jobs on synthetic points.

python jobs/kmeans.py [--rounds N] [-r RUNNER] [-c CONFIG]
"""

import argparse
from collections.abc import Iterator

import numpy as np

from mrtools import from_dfs, mapreduce, to_dfs

CentreSums = Iterator[tuple[int, np.ndarray]]


class NearestCentreMapper:
    """Yield the sum of the points nearest to each centre, with their count as the last column."""

    def __init__(self, centres: np.ndarray) -> None:
        self.centres = centres

    def __call__(self, _: list[None], blocks: list[np.ndarray]) -> CentreSums:
        points = np.vstack(blocks)
        nearest_indexes = ((points[:, None] - self.centres) ** 2).sum(axis=2).argmin(axis=1)
        points_with_count = np.column_stack([points, np.ones(len(points))])
        for centre in np.unique(nearest_indexes).tolist():
            yield centre, points_with_count[nearest_indexes == centre].sum(axis=0)


def add_sums(centre: int, sums: Iterator[np.ndarray]) -> CentreSums:
    yield centre, sum(sums)


parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("-r", "--runner")
parser.add_argument("-c", "--config")
args = parser.parse_args()

rng = np.random.default_rng(0)
clusters = [rng.normal(mean, 1, (10_000, 2)) for mean in ([0, 0], [10, 0], [0, 10])]
points = to_dfs((None, cluster) for cluster in clusters)
centres = np.array([[2.0, 2.0], [7.0, 1.0], [1.0, 7.0]])

for _ in range(args.rounds):
    sums = mapreduce(
        points,
        map=NearestCentreMapper(centres),
        reduce=add_sums,
        combine=True,
        vectorized=True,
        runner=args.runner,
        config=args.config,
    )
    for centre, total in from_dfs(sums):
        centres[centre] = total[:-1] / total[-1]

for x, y in centres:
    print(f"{x:.3f}\t{y:.3f}")
