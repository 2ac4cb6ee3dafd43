"""A column of each type, in SQL for both dfhive and Trino. Struct fields are in name order."""

COLUMNS = {
    "flag": ("boolean", ["true", "false"]),
    "tiny": ("tinyint", ["-128", "127"]),
    "small": ("smallint", ["-32768", "32767"]),
    "whole": ("integer", ["-2147483648", "7"]),
    "big": ("bigint", ["-9223372036854775807", "9223372036854775807"]),
    "single": ("real", ["1.5", "-0.25"]),
    "twice": ("double", ["1e300", "-2.5e-3"]),
    "price": ("decimal(9,2)", ["-9999999.99", "0.10"]),
    "huge": ("decimal(38,10)", ["1234567890123456789012345678.0123456789", "-1"]),
    "words": ("varchar", ["'né, \"quoted\" and longer than sixteen'", "'日本'"]),
    "short": ("varchar(5)", ["'abcde'", "'a'"]),
    "padded": ("char(3)", ["'abc'", "'xyz'"]),
    "bytes": ("varbinary", ["X'00ff10'", "X'41'"]),
    "born": ("date", ["DATE '1900-01-01'", "DATE '2100-12-31'"]),
    "seen": (
        "timestamp",
        ["TIMESTAMP '1969-07-20 20:17:40.5'", "TIMESTAMP '2024-02-29 23:59:59.999'"],
    ),
    "tags": ("array(varchar)", ["ARRAY['a', NULL]", "ARRAY['b']"]),
    "scores": (
        "map(varchar, integer)",
        ["MAP(ARRAY['x', 'y'], ARRAY[1, 2])", "MAP(ARRAY['z'], ARRAY[3])"],
    ),
    "person": (
        "row(age integer, names array(varchar))",
        ["ROW(30, ARRAY['Ana'])", "ROW(1, ARRAY['B', 'C'])"],
    ),
}


def format_columns(columns):
    return ", ".join(f"{name} {COLUMNS[name][0]}" for name in columns)


def format_rows_query(columns, keys=("", "", "")):
    """Two rows of values and one of NULL, each followed by the text in `keys`."""

    def format_row(index):
        values = ((*COLUMNS[name][1], "NULL")[index] for name in columns)
        casts = (
            f"CAST({v} AS {COLUMNS[n][0]}) AS {n}" for n, v in zip(columns, values, strict=True)
        )
        return f"SELECT {', '.join(casts)}{keys[index]}"

    return " UNION ALL ".join(map(format_row, range(3)))
