"""HTTP by hand, for callers that stall."""

import contextlib
import http.client
import json
import socket


def dial(daemon, receive_buffer=None):
    connection = socket.socket()
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    # It only stops a hung test.
    connection.settimeout(60)
    connection.connect(("127.0.0.1", int(daemon.address.rpartition(":")[2])))
    return connection


def head(daemon, route, *headers):
    lines = [f"{route} HTTP/1.1", "Host: promptd", f"Authorization: Bearer {daemon.api.token}", *headers, "", ""]
    return "\r\n".join(lines).encode()


def post(daemon, path, body):
    body = json.dumps(body).encode()
    return head(daemon, f"POST {path}", f"Content-Length: {len(body)}") + body


def answer(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def read_until_closed(connection):
    """How many bytes came first."""
    count = 0
    with contextlib.suppress(ConnectionResetError):
        while chunk := connection.recv(1 << 20):
            count += len(chunk)
    return count
