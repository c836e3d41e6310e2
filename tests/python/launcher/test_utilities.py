"""ferrule ps, top, signal, kill, attach, each, copy, doctor and completion."""

import contextlib
import json
import os
import pty
import random
import resource
import select
import signal
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import ferrule
import pool

HOST = os.uname().nodename
COMMANDS = {"run", "boot", "halt", "ps", "top", "signal", "kill", "attach", "each", "copy"}
COMMANDS |= {"sweep", "batch", "debug", "stacks", "devices", "doctor", "config", "completion"}


def call(*words, on=None, **options):
    command = [pool.FERRULE, *map(str, words)]
    options.setdefault("input", "")
    command = on.command(*command) if on else command
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def listing(*words, **options):
    result = call(*words[:1], "--json", *words[1:], **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def states(job):
    return [rank["state"] for rank in listing("ps", job)["ranks"]]


@pytest.fixture
def registry(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("FERRULE_RUNTIME_DIR", str(tmp_path_factory.mktemp("registry") / "own"))


@pytest.fixture
def background(registry):
    started = []

    def start(*command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(psutil.Popen(command, text=True, **{**pipes, **options}))
        return started[-1]

    yield start
    for process in started:
        with process, contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.fixture
def job(background):
    """Starts a script on each rank, and returns once all have reached its READY."""

    def start(script, *arguments, ranks=2):
        script = script.replace("READY", "echo $FERRULE_JOB $FERRULE_RANK $$")
        process = background(pool.FERRULE, "run", "-n", str(ranks), "sh", "-c", script, *arguments)
        lines = sorted(process.stdout.readline().split() for _ in range(ranks))
        return process, int(lines[0][0]), [int(line[2]) for line in lines]

    return start


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_ps_lists_jobs_oldest_first_and_the_ranks_of_one(job):
    assert listing("ps") == {"jobs": [], "silent_pools": []}
    _, first, pids = job("READY; exec sleep 300", "\x1b[2J\n")
    _, second, _ = job("READY; exec sleep 300", ranks=1)
    jobs = [(each["job"], each["size"], each["hosts"]) for each in listing("ps")["jobs"]]
    assert jobs == [(first, 2, [HOST]), (second, 1, [HOST])]
    lines = call("ps").stdout.splitlines()
    assert len(lines) == 3 and lines[1].endswith(r"sleep 300 \x1b[2J\x0a")

    assert pool.eventually(lambda: states(first) == ["sleeping"] * 2)
    for rank, pid in zip(listing("ps", first)["ranks"], pids, strict=True):
        assert (rank["host"], rank["pid"]) == (HOST, pid)
        assert rank["resident_bytes"] == pytest.approx(psutil.Process(pid).memory_info().rss, rel=1)
    assert call("ps", first).stdout.splitlines()[2].split()[:3] == ["1", HOST, str(pids[1])]


def test_a_job_is_found_by_a_unique_prefix_and_otherwise_candidates_are_listed(job):
    ids = []
    while len({each[0] for each in ids}) == len(ids):
        ids.append(str(job("READY; exec sleep 300", ranks=1)[1]))
    assert listing("ps", ids[-1][:-1])["job"] == int(ids[-1])
    result = call("kill", ids[-1][0])
    assert result.returncode == 1 and "several jobs" in result.stderr
    assert {each for each in ids if each in result.stderr} == {
        each for each in ids if each[0] == ids[-1][0]
    }
    for missing in ("0", ""):
        result = call("kill", missing)
        assert result.returncode == 1 and all(each in result.stderr for each in ids)
    assert len(listing("ps")["jobs"]) == len(ids)


def test_top_puts_first_the_rank_whose_child_is_busy(job):
    _, number, pids = job(
        'READY; [ $FERRULE_RANK = 1 ] || exec sleep 300; sh -c "while :; do :; done"; :'
    )
    top = listing("top")
    assert [rank["pid"] for rank in top["ranks"]] == pids[::-1]
    assert 0 < top["ranks"][0]["cpu_percent"] < 130 and top["ranks"][0]["state"] == "running"
    (host,) = top["pools"][0]["hosts"]
    assert host["cpus"] == len(os.sched_getaffinity(0))
    assert 0 < host["memory_available"] < host["memory_total"]
    assert host["memory_total"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    piped = call("top").stdout
    assert "\x1b" not in piped and piped.count(str(number)) == 2


@pytest.mark.parametrize("key", [b"q", b"\x03"])
def test_top_refreshes_at_a_terminal_and_leaves_it_as_it_was(job, background, key):
    ours, theirs = pty.openpty()
    modes = termios.tcgetattr(theirs)
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    top = background(
        "setsid", "--ctty", "env", "TERM=xterm", pool.FERRULE, "top", "-d", "0.1", **ends
    )
    screen = bytearray()

    def shows(words):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return words.encode() in screen

    pool.eventually(lambda: shows("No pool is running"))
    _, number, _ = job("READY; exec sleep 300")
    pool.eventually(lambda: shows(str(number)))
    os.write(ours, key)
    assert top.wait(10) == 0
    pool.eventually(lambda: shows("\x1b[?1049l"))
    assert termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)


def test_a_frozen_pool_is_shown_as_not_answering_beside_the_others(job):
    _, number, pids = job("READY; exec sleep 300")
    _, other, _ = job("READY; exec sleep 300")
    with frozen(psutil.Process(pids[0]).ppid()), ThreadPoolExecutor(3) as threads:
        start = time.monotonic()
        ps, top, kill = threads.map(lambda words: call(*words), [["ps"], ["top"], ["kill", number]])
        assert time.monotonic() - start < 10
    for result in (ps, top):
        assert "not answering" in result.stdout and str(other) in result.stdout
    assert kill.returncode == 1 and "1 pool that did not answer" in kill.stderr


def test_signals_by_name_and_number_reach_every_rank_and_kill_leaves_nothing(job):
    process, number, pids = job("trap 'echo got' USR1; READY; while :; do sleep 300 & wait; done")
    for word in ("usr1", signal.SIGUSR1.value):
        assert listing("signal", number, word) == {"job": number, "signal": signal.SIGUSR1}
        assert [process.stdout.readline() for _ in pids] == ["got\n"] * 2
    assert call("signal", number, "SIGSTOP").returncode == 0
    pool.eventually(lambda: states(number) == ["stopped"] * 2)
    assert call("signal", number, "NOSUCH").returncode == 2
    assert listing("kill", number) == {"job": number, "killed": True}
    assert not any(map(pool.is_running, pids))
    assert process.wait(10) == 137 and "`ferrule kill`" in process.stderr.read()


def test_attach_shows_output_leaves_on_ctrl_c_and_exits_as_the_job_does(job, background):
    process, number, _ = job(
        r"READY; read a; echo $a; printf '\303' >&2; read a; printf '\251' >&2; exit 7", ranks=1
    )
    leaver, labelled, as_json = watchers = [
        background("env", "--default-signal=INT", pool.FERRULE, "attach", *options, str(number))
        for options in ([], ["-l"], ["--json"])
    ]
    assert all("attached" in watcher.stderr.readline() for watcher in watchers)
    leaver.send_signal(signal.SIGINT)
    assert leaver.wait(10) == -signal.SIGINT
    print("hello", file=process.stdin, flush=True)
    assert labelled.stdout.readline() == "[0] hello\n"
    process.stdin.close()
    assert [each.wait(10) for each in (process, labelled, as_json)] == [7, 7, 7]
    assert [json.loads(line) for line in as_json.stdout] == [
        {"rank": 0, "stream": "stdout", "text": "hello\n"},
        {"rank": 0, "stream": "stderr", "text": "é"},
        {"status": 7, "failure": f"rank 0 on {HOST}: exited with status 7"},
    ]


def test_a_job_of_a_spark_application_is_seen_signalled_and_killed(spark, tmp_path):
    script = 'trap "touch $0/got$FERRULE_RANK" USR1; touch $0/up$FERRULE_RANK; '
    script += "while :; do sleep 300 & wait; done"
    with ThreadPoolExecutor() as threads:
        program = ["sh", "-c", script, str(tmp_path)]
        running = threads.submit(ferrule.mpi, None, program, ranks=2, format="lines", timeout=60)
        pool.eventually(lambda: len(list(tmp_path.glob("up*"))) == 2, 60)
        (seen,) = listing("ps")["jobs"]
        assert (seen["kind"], seen["in_spark"], seen["size"]) == ("spark", True, 2)
        (own,) = [each for each in listing("top")["pools"] if each["pool"] == seen["pool"]]
        assert any(host["store_budget"] > 0 for host in own["hosts"])
        assert call("signal", seen["job"], "USR1").returncode == 0
        pool.eventually(lambda: len(list(tmp_path.glob("got*"))) == 2)
        assert call("kill", seen["job"]).returncode == 0
        with pytest.raises(ferrule.Error, match="ferrule kill"):
            running.result(30)


def test_each_merges_equal_outputs_and_shows_each_distinct_failure(hosts):
    names = ",".join(hosts.names[:3])
    script = """echo same; case $(hostname) in
        node2) echo odd; echo oops >&2; exit 3;; node3) kill -KILL $$;; esac"""
    result = call("each", "-hosts", names, "sh", "-c", script, on=hosts)
    assert result.stdout == "== node[1,3] (2 hosts) ==\nsame\n== node2 (1 host) ==\nsame\nodd\n"
    heading, words, second, third = result.stderr.splitlines()
    assert (heading, words) == ("== node2 (1 host, stderr) ==", "oops")
    assert second == "ferrule: node2: exited with status 3"
    assert third.startswith("ferrule: node3: was killed by SIGKILL")
    assert result.returncode == 3
    (group,) = listing("each", "-hosts", names, "echo", "$x; y", on=hosts)
    assert (group["hosts"], group["stdout"]) == (hosts.names[:3], "$x; y\n")


def test_each_keeps_only_the_start_of_a_flood(registry):
    command = [pool.FERRULE, "each", "head", "-c", "200M", "/dev/zero"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert process.stdout.read().endswith(b"\0\n[168 MiB more left out]\n")
    assert int(status.split("VmRSS:")[1].split()[0]) < 100_000


def test_each_shows_what_it_has_after_ctrl_c_or_a_timeout(background, tmp_path):
    script = f"trap '' INT; echo partial; touch {tmp_path}/up; sleep 300"
    process = background(pool.FERRULE, "each", "sh", "-c", script)
    pool.eventually((tmp_path / "up").exists)
    process.send_signal(signal.SIGINT)
    result = call("each", "--timeout", "1", "sh", "-c", script)
    assert result.returncode == 124 and "partial" in result.stdout and "timeout" in result.stderr
    assert process.wait(10) == 130
    assert "partial" in process.stdout.read() and "interrupted" in process.stderr.read()
    assert call("each", "no-such-program").returncode == 127


def test_each_names_a_host_whose_agent_is_lost(hosts):
    script = "echo up; case $(hostname) in node2) kill -KILL $PPID;; esac; sleep 300"
    result = call("each", "-hosts", "node1,node2", "sh", "-c", script, on=hosts)
    assert result.returncode == 1
    assert "node1: ended early because of node2" in result.stderr
    assert "node2: its host" in result.stderr


def tree(folder):
    def content(path):
        if path.is_symlink():
            return os.readlink(path)
        return None if path.is_dir() else (path.read_bytes(), path.stat().st_mtime_ns)

    return {p.relative_to(folder): (p.lstat().st_mode, content(p)) for p in folder.rglob("*")}


@pytest.fixture
def source(tmp_path, registry):
    folder = tmp_path / "source" / "my data"
    (folder / "locked/empty").mkdir(parents=True)
    (folder / "big").write_bytes(random.Random(1).randbytes(3 * 2**20 + 5))
    (folder / "locked" / os.fsdecode(b"$odd\n\xff*")).touch(0o400)
    (folder / "tool").write_text("#!/bin/sh\n")
    (folder / "tool").chmod(0o751)
    (folder / "link").symlink_to("../nowhere")
    (folder / "locked").chmod(0o555)
    return folder


def test_copy_reaches_every_host_and_names_one_that_fails(hosts, source):
    one, two, three = hosts.names[:3]
    hosts.path(two, "/run/copied").touch()
    result = call("copy", "-hosts", f"{one},{two},{three}", source, "/run/copied/in", on=hosts)
    assert result.returncode == 1
    assert result.stderr == f"ferrule: {two}: cannot make /run/copied/in: Not a directory\n"
    for name in (one, three):
        assert tree(hosts.path(name, "/run/copied/in")) == tree(source.parent)


def test_copy_is_safe_on_a_shared_file_system_and_onto_its_source(hosts, source, tmp_path):
    before, inode = tree(source.parent), (source / "big").stat().st_ino
    for target in (tmp_path / "shared", source.parent):
        report = listing("copy", "-hosts", ",".join(hosts.names), f"{source}/", target, on=hosts)
        assert (report["files"], report["bytes"]) == (4, 3 * 2**20 + 15)
        assert tree(target) == before
    assert (source / "big").stat().st_ino == inode


def test_copy_into_a_folder_inside_its_source_ends(source):
    before = tree(source.parent)
    assert call("copy", ".", "inner", cwd=source).returncode == 0
    assert tree(source / "inner") == before


def test_a_read_only_folder_is_copied_and_copied_over_without_privileges(source, tmp_path):
    plain = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner"]
    for name in ("first", "second"):
        (source / "locked" / name).write_text(name)
        subprocess.run([*plain, pool.FERRULE, "copy", source, tmp_path / "target"], check=True)
        assert tree(tmp_path / "target") == tree(source.parent)


def test_a_copy_that_fails_leaves_the_old_file_and_no_other(source, tmp_path):
    def small_files_only():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    target = tmp_path / "target"
    target.mkdir()
    (target / "big").write_text("old")
    before = tree(target)
    os.mkfifo(tmp_path / "fifo")
    result = call("copy", source / "big", target, preexec_fn=small_files_only)
    assert result.stderr == f"ferrule: {HOST}: cannot write {target}/big: File too large\n"
    for other, words in [
        (tmp_path / "missing", "No such file"),
        (tmp_path / "fifo", "not a file"),
        (target / "big", "would both become big"),
    ]:
        result = call("copy", source / "big", other, target)
        assert result.returncode != 0 and words in result.stderr
    result = call("copy", "/proc/self/status", target)
    assert result.returncode == 1 and "changed while" in result.stderr
    assert tree(target) == before


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_copy_leaves_no_temporary_file(background, tmp_path, ending):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(2**32)
    process = background(pool.FERRULE, "copy", tmp_path / "huge", tmp_path / "target")

    def writers():
        return [
            each
            for each in psutil.Process(process.pid).children(recursive=True)
            if "__receive" in each.cmdline()
            and any(
                str(tmp_path / "target") in os.readlink(fd)
                for fd in Path(f"/proc/{each.pid}/fd").iterdir()
            )
        ]

    (writer,) = pool.eventually(writers)
    process.send_signal(ending)
    assert process.wait(10) == (130 if ending == signal.SIGINT else -ending)
    assert pool.eventually(lambda: not pool.is_running(writer.pid))
    assert os.listdir(tmp_path / "target") == []


def test_the_receiver_keeps_only_whole_files_inside_its_folder(tmp_path):
    def entry(kind, name=b"", content=b""):
        fields = struct.pack("<IQQqqI", 0o644, 0, len(content), 0, 0, 0)
        body = struct.pack("<BI", kind, len(name)) + name + fields
        return struct.pack("<I", len(body)) + body + content

    def receive(stream):
        command = [pool.FERRULE, "__receive", tmp_path / "in"]
        return subprocess.run(command, input=stream, capture_output=True, timeout=20).returncode

    whole = entry(1, b"file", b"content") + entry(5)
    assert receive(entry(1, b"../out", b"x") + entry(5)) == 1
    assert all(receive(whole[:end]) == 1 for end in (0, 3, 20, len(whole) - len(entry(5)) - 1))
    assert list(tmp_path.rglob("*")) == [tmp_path / "in"]
    assert receive(whole) == 0 and (tmp_path / "in/file").read_text() == "content"
    generator = random.Random(2)
    for _ in range(40):
        damaged = bytearray(whole)
        damaged[generator.randrange(len(whole))] = generator.randrange(256)
        assert receive(damaged) in (0, 1)
    assert os.listdir(tmp_path) == ["in"] and not list(tmp_path.glob("in/.ferrule*"))


def test_doctor_finds_what_is_installed(registry):
    found = {each["check"]: each for each in listing("doctor")}
    for name in (
        "java",
        "pyspark",
        "mpi",
        "pmix",
        "devices",
        "gdb",
        "ssh",
        "registry",
        "self-test",
    ):
        assert found[name]["status"] == "ok", found[name]
    assert found["registry"]["detail"] == os.environ["FERRULE_RUNTIME_DIR"]


@pytest.mark.parametrize(
    ("version", "status"),
    [("3.4.4", "warning"), ("3.5.0", "ok"), ("4.0.0", "ok"), ("5.0.0", "warning")],
)
def test_doctor_knows_which_releases_of_pyspark_fit(registry, tmp_path, version, status):
    (tmp_path / "pyspark").mkdir()
    (tmp_path / "pyspark/__init__.py").touch()
    (tmp_path / "pyspark/version.py").write_text(f"__version__ = '{version}'")
    checks = listing("doctor", env=os.environ | {"PYTHONPATH": str(tmp_path)})
    (found,) = (each for each in checks if each["check"] == "pyspark")
    assert found["status"] == status and version in found["detail"]


def test_doctor_says_how_to_mend_each_lack(tmp_path):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    (tmp_path / "java").write_text("#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2\n")
    (tmp_path / "java").chmod(0o755)
    tmp_path.chmod(0o777)
    environment = {"PATH": str(tmp_path), "FERRULE_RUNTIME_DIR": str(tmp_path)}
    result = call("doctor", "--json", env=environment, preexec_fn=few_descriptors)
    found = {each["check"]: each for each in json.loads(result.stdout)}
    for name, status, words in [
        ("java", "warning", "Java 17"),
        ("gdb", "warning", "Install"),
        ("ssh", "warning", "OpenSSH"),
        ("descriptors", "warning", "nofile"),
        ("registry", "failed", "FERRULE_RUNTIME_DIR"),
        ("self-test", "failed", "open files"),
    ]:
        assert found[name]["status"] == status and words in str(found[name]), found[name]
    assert result.returncode == 1 and "version 8" in found["java"]["detail"]


def test_every_command_is_listed_and_has_help(registry):
    overview = call("--help").stdout.split()
    for command in COMMANDS:
        result = call(command, "--help")
        assert command in overview and result.returncode == 0
        assert f"ferrule {command}" in result.stdout
    assert [call(*words).returncode for words in ([], ["pss"], ["kill"])] == [2, 2, 2]
    assert set(call("__complete", "").stdout.split()) == COMMANDS


def test_tab_in_bash_completes_commands_options_jobs_signals_and_files(job, background, tmp_path):
    _, number, _ = job("READY; exec sleep 300")
    (tmp_path / "solver.in").touch()
    ours, theirs = pty.openpty()
    path = f"{Path(pool.FERRULE).parent}:{os.environ['PATH']}"
    shell = background(
        *["setsid", "--ctty", "env", f"PATH={path}", "HISTFILE=", "INPUTRC=/dev/null"],
        *["bash", "--norc", "--noprofile"],
        cwd=tmp_path,
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
    )
    screen = bytearray()

    def prompts():
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 65536))
        return screen.count(b"\x07ready")

    def enter(keys):
        seen = prompts()
        os.write(ours, keys.encode() + b"\n")
        pool.eventually(lambda: prompts() > seen)

    enter(r"""eval "$(ferrule completion bash)"; PS1='\aready'""")
    typed = ["sig\t\tUSR2\t", "attach --la\t\t", "run --timeo\t9 ./sol\t", "signal 1 WI\t"]
    for keys in typed:
        enter(f"ferrule {keys}\x01echo >>lines ")  # Ctrl-A goes to the start of the line
    assert (tmp_path / "lines").read_text().splitlines() == [
        f"ferrule signal {number} USR2",
        f"ferrule attach --label {number}",
        "ferrule run --timeout 9 ./solver.in",
        "ferrule signal 1 WINCH",
    ]
    shell.kill()
    os.close(ours)
    os.close(theirs)


def test_a_frozen_host_of_a_booted_pool_is_named(hosts):
    names = hosts.names[:3]
    assert call("boot", "-hosts", ",".join(names), on=hosts).returncode == 0
    try:
        (booted,) = listing("top", on=hosts)["pools"]
        agent = next(host["pid"] for host in booted["hosts"] if host["host"] == names[2])
        assert agent in hosts.processes(names[2])
        assert call("each", "echo", "up", on=hosts).stdout == "== node[1-3] (3 hosts) ==\nup\n"
        with frozen(agent):
            lines = call("top", on=hosts).stdout.splitlines()
        assert [line.split()[1] for line in lines if "not answering" in line] == [names[2]]
    finally:
        call("halt", on=hosts)
