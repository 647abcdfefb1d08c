"""Databases that the library of an earlier release has really written."""
import contextlib
import os
import pathlib
import subprocess
import unittest

from support.harness import ROOT, SCRATCH, SUPERUSER, USER, Server, run

COMMITS = {"1.0.0": "f8c81fe963b27fada90e568971db95e772a1501c", "1.1.0": "e6a8c801664404723a6d5284269e0e2a5a60c6d4"}


@contextlib.contextmanager
def written_by(release, script):
    """Yields the sessions of an ordinary role and a superuser, after that release's library has run a script."""
    installation = SCRATCH / "install"
    if not run(f"{os.environ['PG_BIN']}/pg_config", "--sharedir").startswith(str(installation)):
        raise unittest.SkipTest("this PostgreSQL cannot run from a copy")
    if subprocess.run(["git", "cat-file", "-e", COMMITS[release]], cwd=ROOT, stderr=subprocess.DEVNULL).returncode:
        raise unittest.SkipTest(f"the commit of {release} is not in this checkout")
    source = ROOT / "build" / f"release-{release}-{pathlib.Path(os.environ['BUILD']).name}"
    source.mkdir(parents=True, exist_ok=True)
    server = Server("released")
    make = ["make", "-s", "-j2", f"PG_CONFIG={os.environ['PG_CONFIG']}", f"DESTDIR={installation}", "install"]
    try:
        # The lanes share the build.
        run("flock", source, "bash", "-c", f"git archive {COMMITS[release]} | tar -xf - -C '{source}'", cwd=ROOT)
        run("flock", source, *make, "-C", source, "COPT=-O0")
        server.start().create_database("plant")
        run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-h", server.socket, "-U", USER, "-d", "plant", "-f", script)
        server.stop()
    finally:
        run(*make, "-C", os.environ["BUILD"], cwd=ROOT)
    server.start()
    try:
        with contextlib.closing(server.connect("plant")) as sql, \
                contextlib.closing(server.connect("plant", SUPERUSER)) as admin:
            assert admin.value("SELECT extversion FROM pg_extension WHERE extname = 'predrel'") == release
            yield sql, admin
    finally:
        server.stop()
