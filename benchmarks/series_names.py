"""How often `import` names a series rightly from descriptions and order alone.

python -m benchmarks.series_names DATA/tables/series.tsv
"""

import argparse
from pathlib import Path

import pandas as pd

from bidsapp.ingest.naming import name_study
from bidsapp.ingest.records import Acquisition

ANATOMICAL = ["t1", "t1c", "t2", "flair"]


def named_series(path: Path) -> pd.DataFrame:
    """The table, with our name for each series as `named`. ADC and DSC are `other` there."""
    table = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    for _, study in table.groupby(["site", "patient", "study"]):
        acquisitions = [Acquisition(row.description, number=int(row.series_number)) for row in study.itertuples()]
        table.loc[study.index, "named"] = [verdict.kind.value for verdict in name_study(acquisitions)]
    return table.replace({"named": {"adc": "other", "dsc": "other"}})


def scores(table: pd.DataFrame) -> dict[str, float]:
    """A series is misnamed if it gets an anatomical name that is not its own, or is anatomical and gets `other`."""
    right, anatomical = table.named == table.sequence, table.sequence.isin(ANATOMICAL)
    unsure = table.named == "unsure"
    return {
        "series": len(table),
        "anatomical_right_percent": 100 * right[anatomical].mean(),
        "misnamed_percent": 100 * (~right & ~unsure).mean(),
        "unsure_percent": 100 * unsure.mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    table = named_series(parser.parse_args().table)
    results = {site: scores(rows) for site, rows in table.groupby("site")} | {"all": scores(table)}
    print(pd.DataFrame(results).T.round(1).to_string())


if __name__ == "__main__":
    main()
