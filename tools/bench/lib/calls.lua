-- For wrk, with one thread. Arguments: a kind of load, the first serial number, the mean pause
-- before a call in ms, then files of chat bodies, which are posted in turn.
--   named    each body as it is, with a new x-request-id
--   new      with a new serial number in place of each run of @ signs
--   growing  a file has three lines: a body's start, a turn and its end. Each call has one turn
--            more than the one before, with a new serial number, until it starts over.

local TURNS = 8
local conversations, threads = {}, {}
local kind, serial
not_ok = 0 -- Global, so that done() can fetch it from the thread.

local function split(text, separator)
  local parts, from = {}, 1
  while true do
    local first, last = text:find(separator, from, true)
    table.insert(parts, text:sub(from, (first or 0) - 1))
    if not first then
      return parts
    end
    from = last + 1
  end
end

local function numbered(parts)
  return table.concat(parts, ("%016d"):format(serial))
end

local function head(length, more)
  local lines = {
    ("POST %s HTTP/1.1"):format(wrk.path),
    "Host: " .. wrk.headers["Host"],
    "Authorization: " .. wrk.headers["Authorization"],
    "Content-Type: application/json",
    "Content-Length: " .. length,
    more,
  }
  return table.concat(lines, "\r\n") .. "\r\n\r\n"
end

-- Each takes a file's text, and gives a function that makes its next request.
local kinds = {}

function kinds.named(body)
  return function()
    return head(#body, ("x-request-id: call-%012d"):format(serial)) .. body
  end
end

function kinds.new(body)
  local parts = split(head(#body) .. body, ("@"):rep(16))
  return function()
    return numbered(parts)
  end
end

function kinds.growing(text)
  local start, turn, finish = unpack(split(text, "\n"))
  local parts, turns = split(turn, ("@"):rep(16)), ""
  return function()
    turns = (#turns < TURNS * #turn and turns or "") .. numbered(parts)
    return head(#start + #turns + #finish) .. start .. turns .. finish
  end
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  kind, serial = args[1], tonumber(args[2])
  local pause = tonumber(args[3])
  if pause > 0 then
    function delay()
      return math.floor(0.5 - pause * math.log(1 - math.random()))
    end
  end
  for i = 4, #args do
    local file = assert(io.open(args[i], "rb"))
    table.insert(conversations, kinds[kind](file:read("*a")))
    file:close()
  end
end

function request()
  serial = serial + 1
  return conversations[serial % #conversations + 1]()
end

function response(status)
  if status ~= 200 then
    not_ok = not_ok + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  local line = '{"calls":%d,"not_200":%d,"socket_errors":%d,"p50_us":%d,"p99_us":%d}'
  local refused = threads[1]:get("not_ok")
  print(line:format(summary.requests, refused, broken, latency:percentile(50), latency:percentile(99)))
end
