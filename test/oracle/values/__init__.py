"""Signals, formulas and measures by brute force, written from the contract. It shares no code with the extension.

    case = cases.random_case(seed, cases.EVERYTHING)
    # Create definition.TABLE, run definition.INSERT for each of case.rows, and define definition.of(case.spec).
    found = [results.from_row(*row) for row in sql("SELECT key, start, finish, slots FROM predrel.episodes(...)")]
    assert results.difference(found, answer.episodes(case.spec, case.rows)) is None, case
"""
