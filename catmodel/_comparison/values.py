"""Naming the rows of a table of parameters."""

import pandas as pd


def without_mirrors(values: pd.DataFrame) -> pd.DataFrame:
    """Of two shares that sum to 1, the second says it all."""
    member = values["option"] + values["attribute"]
    whole = [values[name] for name in ("model", "condition", "fit") if name in values]
    members = member.groupby([*whole, values["parameter"], values["question"]])
    return values[(members.transform("nunique") != 2) | (member != members.transform("first"))]


def with_value_names(values: pd.DataFrame) -> pd.DataFrame:
    """Adds `name`, such as scale, bias to yes (q1) or weights of size."""
    name = values["parameter"]
    name = name + (" to " + values["option"]).where(values["option"] != "", "")
    name = name + (" of " + values["attribute"]).where(values["attribute"] != "", "")
    if values["question"].replace("", None).nunique() > 1:
        name = name + (" (" + values["question"] + ")").where(values["question"] != "", "")
    return values.assign(name=name)
