from support import cases, harness


@cases.from_file("fleets.sql")
class CasesOfFleets(harness.DatabaseTest):
    pass
