"""The programs test/unit/check_*.c, built with the core alone, under ASan and UBSan."""
import concurrent.futures
import os
import unittest

from support.harness import ROOT, ROUNDS, SCRATCH, run

CHECKS = ROOT / "test" / "unit"
BUILD = SCRATCH / "core"
GCC = ["gcc", "-g", "-O0", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all",
       "-DPREDREL_ASSERTIONS", f"-I{ROOT / 'src'}"]


def compile_source(source):
    target = BUILD / f"{source.parent.name}_{source.stem}.o"
    run(*GCC, "-c", source, "-o", target)
    return target


class Core(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        BUILD.mkdir(exist_ok=True)
        sources = (ROOT / "src" / "core").glob("*/*.c")
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            cls.objects = list(pool.map(compile_source, [*sources, *CHECKS.glob("test_*.c")]))

    def check(self, name, *arguments):
        run(*GCC, CHECKS / f"check_{name}.c", *self.objects, "-lm", "-o", BUILD / name)
        # The arena holds every block, so there are no leaks to find.
        run(BUILD / name, *arguments, env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})

    def test_pruning_follows_the_prohibition_table(self):
        self.check("prohibitions")

    def test_the_papers_examples_and_its_bound_on_comparisons(self):
        self.check("paper")

    def test_bounded_patterns_keep_only_their_window(self):
        self.check("windows")

    def test_random_patterns_give_one_answer_in_any_batches(self):
        self.check("random", ROUNDS)
