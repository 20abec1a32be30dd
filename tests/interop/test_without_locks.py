"""Second writers on a file system that has no locks, such as Lustre mounted with `noflock`."""

import os
import subprocess
from contextlib import contextmanager

import pytest

NO_LOCKS = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static int missing(void) { errno = ENOSYS; return -1; }

int flock(int file, int operation) { return missing(); }

int fcntl(int file, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    int locks = command == F_OFD_GETLK || command == F_OFD_SETLK || command == F_OFD_SETLKW;
    return locks ? missing() : syscall(SYS_fcntl, file, command, argument);
}
"""


@pytest.fixture(autouse=True)
def without_locks(examples, tmp_path_factory, monkeypatch):
    library = tmp_path_factory.mktemp("preload") / "no_locks.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-o", library, "-"], input=NO_LOCKS.encode(), check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))


@contextmanager
def live_writer(ours, series, encoding):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([ours.driver, "live", series, encoding], text=True, **pipes) as writer:
        print(0, file=writer.stdin, flush=True)
        assert writer.stdout.readline() == "closed\n"
        yield writer


def is_refused(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 or "another writer has it open" in done.stderr, done.stderr
    return done.returncode != 0


def hidden(folder):
    return sorted(path.name for path in folder.glob(".*"))


@pytest.mark.parametrize("name", ["run.bp5", "run.h5", "run.json"])
def test_a_live_writer_keeps_others_out_and_a_dead_one_does_not(ours, examples, tmp_path, name):
    append = [ours.driver, "write", tmp_path / name, "groupBased", "sample", "1"]
    with live_writer(ours, tmp_path / name, "groupBased") as writer:
        files = hidden(tmp_path)
        assert files[-1].endswith("_alone")
        assert is_refused(*append) and is_refused(examples["openpmd"], "repair", tmp_path / name)
        assert hidden(tmp_path) == files
        writer.kill()
        # It is not collected, and so keeps its number.
        os.waitid(os.P_PID, writer.pid, os.WEXITED | os.WNOWAIT)
        assert not is_refused(*append)
    assert {"/data/0", "/data/1"} <= set(ours.read(tmp_path / name))
    assert hidden(tmp_path) == []


def test_writers_of_other_iterations_are_admitted_but_none_that_resumes(ours, tmp_path):
    series = tmp_path / "run_%T.bp5"
    with live_writer(ours, series, "fileBased"):
        assert not is_refused(ours.driver, "write", series, "fileBased", "sample", "1")
        assert is_refused(ours.driver, "restart", series, "fileBased", "1", "2", "1")
    assert hidden(tmp_path) == []


@pytest.mark.parametrize("field", ["boot", "start"])
def test_a_process_of_that_number_on_another_machine_or_of_another_age_blocks_nobody(ours, tmp_path, field):
    with live_writer(ours, tmp_path / "other.bp5", "groupBased"):
        boot, process, rest = hidden(tmp_path)[-1].removeprefix(".other.bp5.lock.").split("_", 2)
        boot, process = (boot + "0", process) if field == "boot" else (boot, process + "0")
        (tmp_path / f".run.bp5.lock.{boot}_{process}_{rest}").touch()
        assert not is_refused(ours.driver, "write", tmp_path / "run.bp5", "groupBased", "sample", "1")
    assert hidden(tmp_path) == []
