-- For wrk, with one thread. Arguments: the first serial number, "body" or "header", then files of
-- chat bodies. Posts the bodies in turn, each time with a new serial number: in place of the body's
-- run of @ signs, or in x-request-id.

local templates, threads = {}, {}
local serial, digits
not_ok = 0 -- Global, so that done() can fetch it from the thread.

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  serial = tonumber(args[1])
  for i = 3, #args do
    local file = assert(io.open(args[i], "rb"))
    local headers = { ["Content-Type"] = "application/json" }
    if args[2] == "header" then
      headers["x-request-id"] = "call-" .. ("@"):rep(12)
    end
    local whole = wrk.format("POST", nil, headers, file:read("*a"))
    file:close()
    local first, last = whole:find("@+")
    digits = "%0" .. (last - first + 1) .. "d"
    table.insert(templates, { whole:sub(1, first - 1), whole:sub(last + 1) })
  end
end

function request()
  serial = serial + 1
  local template = templates[serial % #templates + 1]
  return template[1] .. digits:format(serial) .. template[2]
end

function response(status)
  if status ~= 200 then
    not_ok = not_ok + 1
  end
end

function done(summary)
  local errors = summary.errors
  local broken = errors.connect + errors.read + errors.write + errors.timeout
  local line = '{"calls":%d,"not_200":%d,"socket_errors":%d}'
  print(line:format(summary.requests, threads[1]:get("not_ok"), broken))
end
