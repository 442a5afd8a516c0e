"""What each job does: it opens its input files, calls the computation, and writes its output."""
