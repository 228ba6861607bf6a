"""Recursion through C: parsing, compiling, pickling and copying deeply nested input."""
import ast
import copy
import json
import pickle
import random


def expression(depth: int) -> str:
    if depth == 0:
        return "x"
    form = random.choice(["({} + {})", "f({}, {})", "[{}, {}]", "{{{}: {}}}", "({} if x else {})"])
    return form.format(expression(depth - 1), expression(random.randrange(depth)))


random.seed(1)
total = 0
for _ in range(12):
    tree = ast.parse(expression(18))
    total += len(compile(pickle.loads(pickle.dumps(copy.deepcopy(tree))), "", "exec").co_code)
    total += len(json.dumps(json.loads("[" * 400 + "]" * 400)))
print(total)
