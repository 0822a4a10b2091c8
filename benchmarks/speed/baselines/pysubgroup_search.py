"""Run pysubgroup's two exact searches for the top 20 patterns by WRAcc, at depth 3.

python pysubgroup_search.py TABLE.csv RUNS OUT.json

OUT.json receives each algorithm's minimum CPU time over RUNS runs, and its patterns.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import pandas
import pysubgroup as ps

# pysubgroup divides by zero for each empty subgroup.
warnings.simplefilter("ignore", RuntimeWarning)

table = pandas.read_csv(sys.argv[1]).astype("category")
table["target"] = table["target"].astype(bool)
selectors = [
    ps.EqualitySelector(column, value)
    for column in table.columns[:-1]
    for value in table[column].unique()
]
results = {}
for name, create_algorithm in (
    ("Apriori", ps.Apriori),
    ("DFS", lambda: ps.DFS(ps.BitSetRepresentation)),
):
    times_s = []
    for _ in range(int(sys.argv[2])):
        target = ps.BinaryTarget("target", True)
        task = ps.SubgroupDiscoveryTask(table, target, selectors, ps.WRAccQF(), 20, 3)
        start_s = time.process_time()
        descriptions = create_algorithm().execute(task).to_descriptions()
        times_s.append(time.process_time() - start_s)
    patterns = [
        [
            f"{selector.attribute_name} = {selector.attribute_value}"
            for selector in subgroup.selectors
        ]
        for _, subgroup in descriptions
    ]
    results[name] = min(times_s), patterns
Path(sys.argv[3]).write_text(json.dumps(results))
