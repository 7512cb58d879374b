import sys

# `python -m` puts the current folder first, where a user's `random.py` would shadow the library's.
if not sys.flags.safe_path:
    del sys.path[0]

from ktjit._cli import main

sys.exit(main())
