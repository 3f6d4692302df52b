"""HTTP/1.1 and server-sent events, written out so that a test controls every byte."""

import json


class ClosedError(Exception):
    """The peer closed the connection before the message was whole."""


def encode(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def head(start_line, headers):
    lines = [start_line, *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    return "\r\n".join(lines).encode()


def chunk(data):
    """An empty chunk ends the body."""
    return b"%x\r\n%s\r\n" % (len(data), data)


def event(data):
    return b"data: " + encode(data) + b"\n\n"


def event_data(raw_event):
    return json.loads(raw_event.split(b"data: ", 1)[1])


def read_head(reader):
    """Returns the start line, and the headers by lower-case name."""
    start_line = _read_line(reader)
    headers = {}
    while line := _read_line(reader):
        name, _, value = line.partition(":")
        name, value = name.lower(), value.strip()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return start_line, headers


def read_body(reader, headers, *, until_close):
    """Yields the body in pieces. `until_close` is for responses, which need no framing."""
    if headers.get("transfer-encoding") == "chunked":
        assert "content-length" not in headers, "the message is framed in two ways"
        while size := int(_read_line(reader), 16):
            yield _read_exactly(reader, size)
            assert _read_line(reader) == ""
        assert _read_line(reader) == "", "the message has trailers"
    elif "content-length" in headers:
        yield _read_exactly(reader, int(headers["content-length"]))
    elif until_close:
        yield from iter(reader.read1, b"")


def _read_line(reader):
    line = reader.readline()
    if not line.endswith(b"\r\n"):
        raise ClosedError
    return line[:-2].decode()


def _read_exactly(reader, size):
    data = reader.read(size)
    if len(data) < size:
        raise ClosedError
    return data
