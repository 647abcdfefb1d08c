"""The worked cases of values and of functions. Their answers are model-labelled."""
from support import cases, harness


@cases.from_file("values.sql")
class CasesOfValues(harness.DatabaseTest):
    pass


@cases.from_file("functions.sql")
class CasesOfFunctions(harness.DatabaseTest):
    pass
