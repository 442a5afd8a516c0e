"""Result tables as earlier releases wrote them."""

import pandas as pd


def with_site(table: pd.DataFrame) -> pd.DataFrame:
    """Add the column `site`, which a table of conceptgrid 0.1.0 lacks."""
    return table if "site" in table else table.assign(site="residual")
