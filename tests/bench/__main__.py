import os
import sys

from bench.compare import compare, postgresql
from bench.growth import growth

PARTS = {"compare": compare, "growth": growth, "postgresql": postgresql}

# Without cached bytecode, a server's start would mostly measure Python's compiler.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

for name in sys.argv[1:] or PARTS:
    PARTS[name]()
    print(flush=True)
