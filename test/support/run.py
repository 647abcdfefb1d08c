"""Runs tests against the server of one lane of test/bin/test. The lanes share out the test classes as they go."""
import itertools
import os
import pathlib
import sys
import time
import unittest

TESTS = pathlib.Path(__file__).parent.parent
# The lanes share this folder. Without it, this is the only lane.
CLAIMS = os.environ.get("PREDREL_CLAIMS")


def full_name(name):
    """A module can be named without its folder."""
    folders = [path.parent.name for path in TESTS.glob(f"*/{name.split('.')[0]}.py") if name.startswith("test_")]
    return ".".join([*folders, name])


def load(loader, name):
    if (TESTS / name).is_dir():
        return loader.discover(str(TESTS / name), top_level_dir=str(TESTS))
    return loader.loadTestsFromName(full_name(name))


def single_tests(suite):
    for test in suite:
        yield from single_tests(test) if isinstance(test, unittest.TestSuite) else [test]


def claim(number):
    """False if another lane has taken this class."""
    try:
        if CLAIMS:
            pathlib.Path(CLAIMS, str(number)).mkdir()
    except FileExistsError:
        return False
    return True


class ClaimedTests(unittest.TestSuite):
    """Claims each class only when the lane is ready for it."""
    _cleanup = False

    def __iter__(self):
        for number, (_, of_class) in enumerate(itertools.groupby(self._tests, type)):
            if claim(number):
                yield from of_class


class Result(unittest.TextTestResult):
    """Writes whole lines, so that those of two lanes don't mix."""

    def count_problems(self):
        return len(self.failures) + len(self.errors)

    def startTest(self, test):
        super().startTest(test)
        self.before = time.monotonic(), self.count_problems(), len(self.skipped)

    def stopTest(self, test):
        super().stopTest(test)
        started, problems, skipped = self.before
        outcome = ("FAILED" if self.count_problems() > problems else
                   f"skipped: {self.skipped[-1][1]}" if len(self.skipped) > skipped else "ok")
        print(f"{test.id()} ({time.monotonic() - started:.1f} s) {outcome}\n", end="", flush=True)


def main(names):
    loader = unittest.TestLoader()
    tests = single_tests(unittest.TestSuite(load(loader, name) for name in names or ["."]))
    result = Result(unittest.TextTestRunner(stream=sys.stdout).stream, True, 0)
    ClaimedTests(tests).run(result)
    result.printErrors()
    for test, reason in result.skipped:
        if not isinstance(test, unittest.TestCase):
            print(f"{test} skipped: {reason}")
    failed = len({getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    passed = max(0, result.testsRun - failed - skipped)
    if CLAIMS:
        with pathlib.Path(CLAIMS, "counts").open("a") as counts:
            print(passed, failed, skipped, file=counts)
    else:
        print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 0 if result.wasSuccessful() else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
