"""A differential fuzzer: seeded programs must do the same compiled as interpreted.

`grammar/` says what programs contain, in the notation that `families.py` describes. To cover a
new optimization, add rows there.
"""
