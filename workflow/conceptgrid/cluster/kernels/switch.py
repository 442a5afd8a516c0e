"""The one switch between the loops of machine code and plain torch. Both give the same clusters."""

import os

from conceptgrid.errors import InputError

VARIABLE = "CONCEPTGRID_MACHINE_CODE"


def machine_code_is_on() -> bool:
    """Whether loops may be compiled and run. They may, unless the environment variable is 0."""
    value = os.environ.get(VARIABLE) or "1"
    if value not in ("0", "1"):
        raise InputError(f"{VARIABLE} is {value!r}. Set it to 0 for plain torch, or to 1.")
    return value == "1"
