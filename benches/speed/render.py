"""Prints the median microseconds of the client's get and render, and of precompiled Jinja2, on one template."""

import json
import statistics
import sys
import timeit

import jinja2
import promptd

reference, source, variables, count = sys.argv[1], sys.argv[2], json.loads(sys.argv[3]), int(sys.argv[4])
template = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True).from_string(source)

with promptd.Client("bench", cache=False) as client:
    statements = ["client.render(reference, variables).system", "template.render(variables)"]
    assert client.render(reference, variables).system == template.render(variables)
    rounds = [[timeit.timeit(statement, number=count, globals=globals()) for statement in statements] for _ in range(9)]
print(json.dumps([statistics.median(seconds) / count * 1e6 for seconds in zip(*rounds, strict=True)]))
