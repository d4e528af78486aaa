"""Hands a job to a process that has its code loaded, and that forks for each job. So no job leaves a trace there.

Every module's Python imports this as it starts, so it imports nothing that takes time.
"""

from __future__ import annotations

import _imp
import _signal
import _socket
import atexit
import gc
import marshal
import os
import sys

_SIZE = 1 << 17


def circumstances():
    """A name for all that a job would inherit, and that is not handed over."""
    with open("/proc/self/status", "rb") as status, open("/proc/self/limits", "rb") as limits:
        rights = [line for line in status if line.startswith((b"Umask", b"Uid", b"Gid", b"Groups", b"Cap", b"NoNew"))]
        found = [rights, limits.read(), sys.executable, sys.flags, sys.getfilesystemencoding(), sys.stdout.encoding]
    found += [os.readlink(f"/proc/self/ns/{kind}") for kind in ("mnt", "net", "pid", "user", "uts")]
    return _imp.source_hash(0, repr(found).encode()).hex()


def give(path, streams, folder, environment, job):
    """Returns the job's exit status, as `subprocess` does. `streams` are its input, its output and its errors."""
    connection = _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)
    try:
        connection.connect(path)
        packed = b"".join(each.to_bytes(4, sys.byteorder) for each in streams)
        request = marshal.dumps((folder, environment, job))
        connection.sendmsg([request], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed)])
        return int(connection.recv(8))
    finally:
        connection.close()


def serve(path, load, work):
    """Calls `load()` once, and `work(job)` in a new process for each job. `path` is a name in the current folder."""
    import socket  # pylint: disable=import-outside-toplevel

    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind("unfinished-" + path)
        listener.listen()
        os.rename("unfinished-" + path, path)
        load()
        gc.freeze()
        _signal.signal(_signal.SIGCHLD, _signal.SIG_IGN)
        while True:
            connection = listener.accept()[0]
            if not os.fork():
                break
            connection.close()
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)
    with connection:
        request, streams = socket.recv_fds(connection, _SIZE, 3)[:2]
        if pid := os.fork():
            try:
                connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
    for standard, stream in enumerate(streams):
        os.dup2(stream, standard)
        os.close(stream)
    folder, environment, job = marshal.loads(request)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    try:
        work(job)
    except SystemExit as end:
        if isinstance(end.code, int):
            _end(end.code)
        raise


def _end(status):
    """As Python does, but without freeing each object, which would copy every page."""
    sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)
