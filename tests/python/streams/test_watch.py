"""Simulations that write files, which a reader turns into steps."""

import glob
import os
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import ferrule
import pool
from backends import collect


@pytest.fixture(autouse=True)
def no_folder_is_left_in_memory():
    before = set(glob.glob("/dev/shm/ferrule-shm-*"))
    yield
    assert pool.eventually(lambda: set(glob.glob("/dev/shm/ferrule-shm-*")) <= before)


def words(path):
    return {"word": Path(path).read_text().split()}


def watching(script, watch="out/*.txt", reader=words, **options):
    return ferrule.simulate(["sh", "-c", script], watch=watch, reader=reader, **options)


def read_all(sim, seen=None):
    seen = [] if seen is None else seen
    for step in sim.steps():
        seen.append(" ".join(step.table()["word"].to_pylist()))
    return seen


def kept(owner):
    return {row.path: bytes(row.content) for row in collect(ferrule.files(owner))}


HDF5 = """
import h5py, numpy as np
for n in range(12):
    with h5py.File(f"out/field-{n}.h5", "w") as file:
        file["u"] = np.full((50, 2), float(n))
    with h5py.File(f"out/field-{n}.h5", "r+") as file:
        file["u"].attrs["step"] = 100 * n
"""


@pytest.mark.on("local", "cluster", "connect")
def test_hdf5_files_become_steps_in_order_and_are_removed(backend):
    def read(path):
        import h5py

        with h5py.File(path) as file:
            u = file["u"]
            return {"u": u[:], "step": np.full(len(u), u.attrs["step"])}

    with ferrule.simulate([sys.executable, "-c", HDF5], watch="out/*.h5", reader=read) as sim:
        seen = [(s.number, s.attrs["file"], s.array("u").sum()) for s in sim.steps()]
    assert seen == [(100 * n, f"out/field-{n}.h5", 100.0 * n) for n in range(12)]
    assert kept(sim) == {}


@pytest.mark.on("no_spark")
@pytest.mark.parametrize(
    "script",
    [
        "for n in 1 2; do (echo a; sleep 0.2; echo $n) > out/$n.txt; done",
        "for n in 1 2; do echo a > out/$n.txt; sleep 0.2; echo $n >> out/$n.txt; done",
        "for n in 1 2; do echo a > out/.new; sleep 0.1; echo $n >> out/.new; mv out/.new out/$n.txt; done",  # noqa: E501
        "exec 3> out/1.txt; echo a >&3; : > out/2.txt; sleep 0.2; echo 1 >&3; exec 3>&-; echo a 2 > out/2.txt",  # noqa: E501
        "echo a 1 > out/1.txt; echo a 2 > out/2.txt; ln -s 2.txt out/last.txt",
    ],
    ids=["slowly", "reopened", "renamed", "open beside the next", "linked"],
)
def test_a_half_written_file_is_never_read(backend, script):
    warm = "sleep 0.3; "  # so that the reader is there while the files are written
    with watching(warm + script) as sim:
        assert read_all(sim) == ["a 1", "a 2"]


@pytest.mark.on("no_spark")
@pytest.mark.parametrize(
    "finish", ["mv out/.new out/1.txt", "cp out/.new out/1.txt; : > out/2.txt"]
)
def test_a_finished_file_is_read_while_the_program_runs(backend, finish):
    with watching(f"echo a > out/.new; {finish}; sleep 600") as sim:
        assert next(sim.steps()).table().to_pylist() == [{"word": "a"}]


@pytest.mark.parametrize("folder", ["", "a/b/"])
def test_the_folder_is_in_memory_and_other_files_are_kept(backend, tmp_path, folder):
    (tmp_path / "given.txt").write_text("shipped")
    script = (
        f"stat -f -c %T ./{folder} > {folder}0.txt; cat given.txt > {folder}1.txt; "
        f"mkdir {folder}more; echo log > {folder}more/log; echo end > last"
    )
    with watching(script, f"./{folder}*.txt", files=[tmp_path / "given.txt"]) as sim:
        assert read_all(sim) == ["tmpfs", "shipped"]
    assert kept(sim) == {f"{folder}more/log": b"log\n", "last": b"end\n"}


@pytest.mark.on("no_spark")
def test_from_within_the_folder_the_one_above_is_the_working_directory(backend, tmp_path):
    (tmp_path / "given").write_text("shipped")
    with watching(
        "cd -P out; cp ../given 1.txt; echo a > ../log", files=[tmp_path / "given"]
    ) as sim:
        assert read_all(sim) == ["shipped"]
    assert kept(sim) == {"log": b"a\n"}


@pytest.mark.on("no_spark")
def test_pipes_links_and_locked_files_in_the_folder_are_treated_as_on_disk(backend):
    script = (
        "echo a > out/1.txt; mkdir out/more; ln -s more/a out/last; cd out/more; "
        "echo a > a; mkfifo pipe; echo z > z; chmod 0 z; chmod 500 ."
    )
    with watching(script) as sim:
        assert read_all(sim) == ["a"]
    assert kept(sim) == {"out/last": b"a\n", "out/more/a": b"a\n", "out/more/z": b"z\n"}


@pytest.mark.on("no_spark")
@pytest.mark.parametrize("folder", ["", "out/"])
def test_a_link_is_kept_by_its_full_path_or_in_place_of_a_shipped_file(backend, tmp_path, folder):
    (tmp_path / folder).mkdir(exist_ok=True)
    for name in ("given", "other"):
        (tmp_path / folder / name).write_text("shipped")
    script = (
        f"cd ./{folder}; echo a > 1.txt; echo b > new; ln -sf new given; ln -s $(realpath new) full"
    )
    with watching(script, f"{folder}*.txt", files=list(tmp_path.iterdir())) as sim:
        assert read_all(sim) == ["a"]
    assert kept(sim) == {folder + name: b"b\n" for name in ("new", "given", "full")}


@pytest.mark.on("no_spark")
def test_a_file_that_cannot_leave_the_folder_is_an_error_and_the_others_are_kept(backend):
    # Seen from within the watched folder, "../clash" is in memory, and not the one on disk.
    script = "echo a > out/1.txt; echo b > out/log; echo c > clash; mkdir out/../clash"
    cause = 'cannot keep "clash"'
    with watching(script) as sim, pytest.raises(ferrule.JobError, match=cause) as caught:
        read_all(sim)
    assert kept(caught.value) == {"out/log": b"b\n", "clash": b"c\n"}


def is_held_back():
    return any(rank.status() == psutil.STATUS_STOPPED for rank in pool.ranks())


def test_a_full_queue_holds_the_program_back_and_loses_nothing(backend):
    script = "for n in $(seq 60); do echo $n > out/$n.txt; sleep 0.01; done"
    with watching(script, depth=1) as sim:
        assert pool.eventually(is_held_back)
        assert read_all(sim) == [str(n) for n in range(1, 61)]
        assert sim.dropped == 0


def test_closing_ends_a_program_that_is_held_back_and_keeps_its_unread_files(backend):
    script = "n=0; while :; do n=$((n+1)); echo $n > out/$n.txt; sleep 0.01; done"
    with watching(script, depth=1) as sim:
        assert pool.eventually(is_held_back)
        with pytest.raises(ferrule.Error, match="cannot be steered"):
            sim.steer(dt=1)
    assert b"2\n" in kept(sim).values()


@pytest.mark.on("small")
def test_the_folder_counts_against_the_budget(backend):
    def size(path):
        return {"word": [str(os.path.getsize(path))]}

    many = "for n in $(seq 12); do head -c 5000000 /dev/zero > out/$n.txt; sleep 0.05; done"
    with watching(many, reader=size, depth=20) as sim:
        assert read_all(sim) == ["5000000"] * 12
    one = "head -c 40000000 /dev/zero > out/1.txt; sleep 600"
    with (
        watching(one, keep=False) as sim,
        pytest.raises(ferrule.JobError, match=r"watched folder holds .* past the budget"),
    ):
        read_all(sim)


def test_a_reader_may_give_several_steps_or_none(backend):
    def read(path):
        for word in Path(path).read_text().split():
            yield {"word": [word], "time": [len(word) / 2]}

    script = "echo a bb > out/1.txt; echo > out/2.txt; echo c > out/3.txt"
    with watching(script, reader=read) as sim:
        seen = [(s.number, s.time, s.attrs["file"]) for s in sim.steps()]
    assert seen == [(0, 0.5, "out/1.txt"), (1, 1.0, "out/1.txt"), (2, 0.5, "out/3.txt")]


def test_a_reader_that_raises_ends_the_run_and_its_file_is_kept(backend):
    def read(path):
        return {"n": int(Path(path).read_text())}

    script = "echo 7 > out/1.txt; echo oops > out/2.txt; echo 9 > out/3.txt; sleep 600"
    cause = r"at step 1, of out/2.txt, the reader raised ValueError"
    with watching(script, reader=read) as sim, pytest.raises(ferrule.JobError, match=cause) as info:
        sim.map(lambda step: step.table())
    assert "int(Path(path).read_text())" in info.value.stderr
    assert collect(info.value.results) == [(0, 7)]
    assert kept(info.value) == {"out/2.txt": b"oops\n", "out/3.txt": b"9\n"}


def test_a_program_that_fails_gives_its_finished_files_and_not_its_last(backend):
    seen = []
    with (
        watching("for n in 1 2 3; do echo $n > out/$n.txt; done; echo why >&2; exit 5") as sim,
        pytest.raises(ferrule.JobError, match="status 5\nwhy") as caught,
    ):
        read_all(sim, seen)
    assert seen == ["1", "2"] and kept(caught.value) == {"out/3.txt": b"3\n"}


@pytest.mark.on("no_spark")
@pytest.mark.parametrize(
    ("script", "reader", "cause"),
    [
        ("echo > out/a.TXT; echo > b.txt", words, r'no file matched .* wrote "b.txt", "out/a.TXT"'),
        ("rm -r out; mkdir out; echo > out/1.txt", words, "removed or replaced the folder"),
        ("echo > out/1.txt; rm out/1.txt; echo > out/2.txt", words, 'removed "out/1.txt" before'),
        ("echo > out/1.txt", lambda _: os._exit(0), "the reader exited before it had read all"),
        ("true", words, "wrote no file in its working directory"),
        ("for n in 1 2; do echo $n > new; cp new out/.new; mv out/.new out/a.txt; done", words, "written again"),  # noqa: E501
        ("echo > out/1.txt", lambda _: os._exit(4), "the reader exited with status 4"),
        ("echo > out/1.txt", lambda _: 1j, "the reader failed: the function gave a complex"),
    ],
)  # fmt: skip
def test_what_would_lose_steps_is_an_error(backend, script, reader, cause):
    with watching(script, reader=reader) as sim, pytest.raises(ferrule.JobError, match=cause):
        read_all(sim)


@pytest.mark.on("no_spark")
def test_one_file_that_only_grows_is_read_once_at_the_end(backend, capfd):
    with watching("for n in 1 2 3; do echo $n >> out/all.txt; sleep 0.2; done") as sim:
        assert read_all(sim) == ["1 2 3"]
    assert "and read once, as it ended" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("script", "steps"),
    [("echo a > $0; echo b >> $0", ["a", "b"]), ("echo a > $0; yes . | head -c 9000000 > $0", ["a"])],  # noqa: E501
    ids=["reopened", "not read to its end"],
)  # fmt: skip
def test_a_reader_takes_a_growing_file_as_it_arrives(backend, script, steps):
    def read(path):
        with open(path) as lines:
            for line in lines:
                if line == ".\n":
                    return
                yield {"word": [line.strip()]}

    with ferrule.simulate(["sh", "-c", script, "{stream}"], reader=read) as sim:
        assert read_all(sim) == steps


@pytest.mark.on("no_spark")
@pytest.mark.parametrize(
    ("script", "options", "cause", "name"),
    [
        ("echo a > $0.trr", {"reader": lambda path: words(path) if os.stat(path).st_size else None}, "no step from", "stream-0.trr"),  # noqa: E501
        ("echo b > $0; rm $0; echo a > $0", {"reader": words}, "replaced {stream}", "stream-0"),
        ("echo a > $0.old", {"format": "csv"}, "never opened {stream}", "stream-0.csv.old"),
    ],
)  # fmt: skip
def test_a_file_in_place_of_the_pipe_is_an_error_and_is_kept(backend, script, options, cause, name):
    sim = ferrule.simulate(["sh", "-c", script, "{stream}"], **options)
    with sim, pytest.raises(ferrule.JobError, match=cause):
        read_all(sim)
    assert kept(sim) == {name: b"a\n"}


@pytest.mark.on("no_spark")
@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"watch": "*.h5"}, "watch needs a reader"),
        ({"reader": words}, "needs either watch"),
        ({"watch": "*.h5", "reader": "h5"}, "give a function"),
        ({"watch": "*.xyz", "reader": words, "format": "xyz"}, "neither watch nor reader"),
        ({"watch": "/tmp/*.h5", "reader": words}, "leaves the program's working directory"),
        ({"watch": "a/../../*", "reader": words}, "leaves the program's working directory"),
        ({"watch": "*/U", "reader": words}, "wildcards only in their names"),
        ({"watch": "out/", "reader": words}, "give the files of one folder"),
    ],
)
def test_wrong_arguments_are_refused_at_the_call(backend, options, remedy):
    with pytest.raises(ferrule.Error, match=remedy):
        ferrule.simulate("true", **options)
