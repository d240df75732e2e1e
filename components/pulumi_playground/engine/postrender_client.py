"""Run by Helm as a post-renderer: has the running program rewrite the manifest. Imports little, to start fast."""

import socket
import sys

if __name__ == "__main__":
    address, tool = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(f"{tool}\n".encode() + sys.stdin.buffer.read())
        connection.shutdown(socket.SHUT_WR)
        status, _, body = connection.makefile("rb").read().partition(b"\n")
    if status != b"ok":
        sys.exit(body.decode() or "the Pulumi program has ended")
    sys.stdout.buffer.write(body)
