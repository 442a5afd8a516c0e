"""Distances between many rows, and the loops of machine code that speed them up.

Two functions lead to machine code, `distance.exact` and `sieve.choose_kernel`. Both ask `switch.py`
first, and both have a plain path in torch.
"""
