"""A left join and a sum: each customer's total spending.

Customers are `id,name` rows, and orders are `customer id,cents` rows.

python jobs/spending.py customers.csv orders.csv [-r RUNNER] [-c CONFIG]
"""

import argparse

from mrtools import equijoin, from_dfs, mapreduce

parser = argparse.ArgumentParser()
parser.add_argument("customers")
parser.add_argument("orders")
parser.add_argument("-r", "--runner")
parser.add_argument("-c", "--config")
args = parser.parse_args()
run_options = {"runner": args.runner, "config": args.config}

joined = equijoin(
    args.customers,
    args.orders,
    how="left",
    map_left=lambda _, row: [(row[0], row[1])],
    map_right=lambda _, row: [(row[0], int(row[1]))],
    input_format="csv",
    **run_options,
)
totals = mapreduce(
    joined,
    map=lambda customer, pair: [((pair[0], customer), pair[1] or 0)],
    reduce=lambda customer, cents: [(customer, sum(cents))],
    combine=True,
    **run_options,
)
for (name, _), cents in sorted(from_dfs(totals)):
    print(f"{name}\t{cents}")
