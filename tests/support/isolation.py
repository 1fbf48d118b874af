"""Tests of programs that dial out by themselves, and so may run only where loopback is the whole network."""

import os
import subprocess
import sys

import pytest

from benchmarks.harness import namespace
from tests.support.harness import ROOT


def isolated(test):
    """Makes `test` run in a pytest of its own, inside a network namespace. Put marks above this decorator."""
    if namespace.is_inside():
        return test

    def run_inside(request, tmp_path_factory):
        if namespace.prefix() is None:
            pytest.skip("this test may run only in a network namespace, and none can be made")
        options = ["-q", f"--basetemp={tmp_path_factory.mktemp('ns')}"]
        command = [*namespace.prefix(), sys.executable, "-m", "pytest", *options, request.node.nodeid]
        env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}
        done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return pytest.mark.slow(run_inside)
