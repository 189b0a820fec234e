"""Whether a rule's SQL decides as Python does in Spark, which is too heavy for the tests."""

import numpy as np
import pandas as pd
from pyspark.sql import SparkSession

from benchmarks._harness import print_table
from tests.repair.sql_cases import RULES, SCORE, awkward_rows, repair


def compare(spark: SparkSession, name: str, dtype: str) -> list[object]:
    rule = repair(name).rule_
    rows = awkward_rows(name, dtype)
    expression = rule.to_sql(SCORE, "spark", tier="all")
    kinds = {"float64": "double", "float32": "float", "int64": "long"}
    schema = ", ".join(
        f"`{column.replace('`', '``')}` {kinds.get(str(kind), 'string')}"
        for column, kind in rows.dtypes.items()
    )

    def evaluate(frame: pd.DataFrame) -> list[object]:
        # A missing number stays NaN, and missing text is NULL.
        is_kept = frame.notna() | frame.dtypes.map(pd.api.types.is_float_dtype)
        values = frame.astype(object).where(is_kept, None).to_numpy().tolist()
        table = spark.createDataFrame(values, schema)
        return [row[0] for row in table.selectExpr(expression).collect()]

    rule.check(evaluate(rows), rows[SCORE], rows, rows["sex"], tier="all")
    refused = evaluate(rows[:3].assign(**{SCORE: [np.nan, 55.0, -0.1]}))
    return [name, dtype, len(rows), refused == [None] * 3]


def main() -> None:
    spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", False).getOrCreate()
    rows = (compare(spark, name, dtype) for name in RULES for dtype in ("float64", "float32"))
    print_table(
        ["Rule", "Floats", f"Rows that agree, Spark {spark.version}", "NULL if refused"], rows
    )


if __name__ == "__main__":
    main()
