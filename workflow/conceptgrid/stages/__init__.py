"""What each job does: it opens its input files, calls the computation, and writes its output."""

import gc

# Importing torch makes millions of lasting objects. Searching them for cycles at the default rate,
# and again at exit, takes a quarter of a small job's time.
gc.set_threshold(100_000)
