import gc

# At Python's default of 700, a tenth of a start goes on collecting objects that imports have just made.
gc.set_threshold(20_000)
