"""Runs the tests against the server that test/bin/test started, and counts the results."""
import pathlib
import sys
import unittest

TESTS = pathlib.Path(__file__).parent.parent


def full_name(name):
    """A module can be named without its folder."""
    folders = [path.parent.name for path in TESTS.glob(f"*/{name.split('.')[0]}.py")]
    return ".".join([*folders, name])


def load(loader, name):
    if (TESTS / name).is_dir():
        return loader.discover(str(TESTS / name), top_level_dir=str(TESTS))
    return loader.loadTestsFromName(full_name(name))


def main(names):
    loader = unittest.TestLoader()
    suite = unittest.TestSuite(load(loader, name) for name in names or ["."])
    result = unittest.TextTestRunner(stream=sys.stdout, verbosity=2).run(suite)
    problems = [test for test, _ in result.failures + result.errors]
    failed = len({getattr(test, "test_case", test).id() for test in problems})
    skipped = len(result.skipped)
    print(f"{max(0, result.testsRun - failed - skipped)} passed, {failed} failed, {skipped} skipped")
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
