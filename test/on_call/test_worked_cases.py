from support import cases, harness


@cases.from_file("on_call.sql")
class CasesOfOnCall(harness.DatabaseTest):
    pass
