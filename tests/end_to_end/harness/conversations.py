"""Conversations that grow by a turn with each call."""

from harness.bodies import assistant, chat, document, user


class Conversation:
    def __init__(self, name, size=8000):
        self.name = name
        self._messages = [user(document(name, size))]

    def next_body(self, **fields):
        body = chat(*self._messages, max_tokens=2, **fields)
        self._messages += [assistant("Yes."), user(document(f"{len(self._messages)}", 600))]
        return body

    def turn(self, gateway, headers=None):
        """Takes a turn that must succeed, and gives its `call_ended`."""
        call = gateway.send(self.next_body(), headers=headers)
        assert call.response().status == 200, call.response().read()
        call.response().read()
        call.leave()
        return gateway.journal.ended(call)


def hit_share(ended):
    return ended["usage"]["cache_read_tokens"] / ended["usage"]["input_tokens"]
