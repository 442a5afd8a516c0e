"""From a config to jobs, without loading torch.

A job's output is named by a fingerprint of everything that decides its content. So a changed
input means a new path, an unchanged one means a path that exists, and no result can be stale.
Raise a job's `VERSION` when a change to the code changes its results.
"""
