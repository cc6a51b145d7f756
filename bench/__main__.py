import os
import sys

from bench.compare import compare, postgresql
from bench.full_store import full_store
from bench.growth import growth
from bench.large_inputs import large_inputs
from bench.long_answers import long_answers
from bench.releases import releases
from bench.tokens import tokens

PARTS = {
    "compare": [compare],
    "tokens": [tokens],
    "sizes": [long_answers, large_inputs, full_store],
    "growth": [growth],
    "postgresql": [postgresql],
    "releases": [releases],
}
# Each table of `sizes` can also be run alone, by its own name.
BY_NAME = PARTS | {measure.__name__: [measure] for measure in PARTS["sizes"]}

# Without cached bytecode, a server's start would mostly measure Python's compiler.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

names = sys.argv[1:] or list(PARTS)
if not BY_NAME.keys() >= set(names):
    sys.exit(f"Name any of: {', '.join(BY_NAME)}.")
for name in names:
    for measure in BY_NAME[name]:
        measure()
        print(flush=True)
