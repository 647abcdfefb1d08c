"""The worked cases of values. Their answers are model-labelled."""
from support import cases, harness


@cases.from_file("values.sql")
class CasesOfValues(harness.DatabaseTest):
    pass
