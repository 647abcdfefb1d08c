"""The worked cases of live detection, with the real clock and the worker. Their answers are model-labelled."""
from support import cases, harness


@cases.from_file("live.sql")
class CasesOfMonitors(harness.DatabaseTest):
    pass
