"""What the raylet runs in place of a worker: `python -I -S stub.py SOCKET COMMAND...`.

It hands the command and its environment to the fork server, and ends. The raylet learns the worker's pid from the
worker itself. This runs once for each actor, so it imports only what is built into Python.
"""

import _socket
import marshal
import posix
import sys

if __name__ == "__main__":
    path, *command = sys.argv[1:]
    try:
        server = _socket.socket(_socket.AF_UNIX)
        server.connect(path)
        server.sendall(marshal.dumps((command, posix.environ)))
    except OSError:  # the server is gone, so this worker starts the plain way
        posix.execv(command[0], command)
    posix._exit(0)
