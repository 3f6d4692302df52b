"""Checks on the errors that Warmgate makes itself."""

from harness.bodies import DONE
from harness.wire import event_data


def assert_error(response, status, code):
    """Returns the error's message."""
    assert response.status == status, response.read()
    assert response.headers["content-type"].startswith("application/json")
    if status in (429, 503) and code != "budget_exhausted":
        assert 0 <= int(response.headers["retry-after"]) <= 60
    error = response.json()["error"]
    assert error["code"] == code
    assert error["message"]
    return error["message"]


def assert_stream_error(response, code):
    """Returns the events before the error."""
    *events, last = response.events()
    if last.startswith(b"event: response.failed"):
        assert event_data(last)["response"]["error"]["code"] == code
        *events, last = events
    assert event_data(last)["error"]["code"] == code
    assert DONE not in events
    return events
