"""What a request to an endpoint says, whatever its API."""

import json


def prompt_of(body):
    """A list of (ROLE, TEXT), ("image", URL), ("reasoning", TEXT, SEAL),
    ("call", ID, NAME, ARGUMENTS) and ("result", ID, TEXT).
    """
    turns = [{"role": "system", "content": body.get("system", [])}]
    return [
        each for turn in turns + body.get("messages", body.get("input")) for each in _read(turn)
    ]


def tools_of(body):
    return [tool.get("function", tool) for tool in body["tools"]]


def markers_in(value):
    """The values that have a cache marker."""
    if isinstance(value, dict):
        own = [value] if "cache_control" in value else []
        return own + markers_in(list(value.values()))
    return [each for item in value for each in markers_in(item)] if isinstance(value, list) else []


def _read(item, role=None):
    kind, role = item.get("type"), item.get("role", role)
    if kind in ("text", "input_text"):
        yield (role, item["text"])
    elif kind == "image":
        yield ("image", "data:{media_type};base64,{data}".format(**item["source"]))
    elif kind in ("image_url", "input_image"):
        yield ("image", item["image_url"] if kind == "input_image" else item["image_url"]["url"])
    elif kind in ("thinking", "redacted_thinking"):
        yield ("reasoning", item.get("thinking", ""), item.get("signature", item.get("data")))
    elif kind == "reasoning":
        text = "".join(part["text"] for part in item["summary"] + item.get("content", []))
        yield ("reasoning", text, item.get("encrypted_content"))
    elif kind == "tool_use":
        yield ("call", item["id"], item["name"], item["input"])
    elif kind in ("function", "function_call"):
        call = item.get("function", item)
        yield (
            "call",
            item.get("call_id", item.get("id")),
            call["name"],
            json.loads(call["arguments"]),
        )
    elif kind in ("tool_result", "function_call_output") or role == "tool":
        call_id = item.get("tool_use_id") or item.get("call_id") or item["tool_call_id"]
        parts = list(_parts(item.get("content", item.get("output")), "text"))
        yield ("result", call_id, "".join(text for kind, text in parts if kind == "text"))
        yield from (part for part in parts if part[0] != "text")
    else:
        if "reasoning_content" in item:
            yield ("reasoning", item["reasoning_content"], None)
        yield from _parts(item["content"], role)
        yield from _parts(item.get("tool_calls", []), role)


def _parts(content, role):
    if isinstance(content, str):
        return [(role, content)] if content else []
    return [each for part in content for each in _read(part, role)]
