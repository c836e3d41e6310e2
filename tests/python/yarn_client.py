"""Runs checks of yarn_checks.py in one application, in client mode."""

import json
from pathlib import Path

import numpy as np

import pool

JOB = pool.ROOT / "examples/yarn_job.py"
POINTS = np.arange(1000.0) ** 1.5
LARGE_MEGABYTES = 1400  # does not fit beside even a small JVM in a container of 1536


def put_points(yarn):
    return yarn.put("/points.csv", "".join(f"{x}\n" for x in POINTS).encode())


def assert_squares(yarn, folder):
    parts = [name for name in yarn.list(folder) if name.startswith("part")]
    lines = b"".join(yarn.get(f"{folder}/{name}") for name in parts).decode().split()
    found = np.array(sorted(tuple(map(float, line.split(","))) for line in lines))
    centred = POINTS - POINTS.mean()
    np.testing.assert_allclose(found, np.column_stack([centred, centred**2]))
    assert len(parts) > 1


def large_sum(rows):
    return 8 * rows * (rows - 1) // 2 + rows * sum(range(8))


def run(yarn, folder, checks, *options, noexec=False, variables=()):
    """Returns a function that gives the result of a check. With `noexec`, the driver's temporary
    folder is such a mount."""
    before = ["env", f"CHECKOUT={pool.ROOT}", f"LARGE_MEGABYTES={LARGE_MEGABYTES}", *variables]
    if noexec:
        temporary = folder / "noexec"
        temporary.mkdir()
        mount = 'mount -t tmpfs -o noexec tmp "$0" && exec "$@"'
        before += ["unshare", "--mount", "--propagation", "private", "sh", "-c", mount, temporary]
        options += ("--driver-java-options", f"-Djava.io.tmpdir={temporary}")
    driver = Path(__file__).with_name("yarn_checks.py")
    output = yarn.submit(*options, driver, *checks, before=before, cwd=folder)
    found = json.loads(output.splitlines()[-1])
    print({name: result["seconds"] for name, result in found.items()})

    def result(name):
        assert "gave" in found[name], f"{found[name]['raised']}\n{yarn.logs()}"
        return found[name]["gave"]

    return result
