-- Posts the lines of a file in turn, and prints the totals as the last line, in JSON.
local requests, at, threads = {}, 0, {}

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  refused = 0
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  for body in io.lines(args[1]) do
    table.insert(requests, wrk.format(nil, nil, nil, body))
  end
end

function request()
  at = at % #requests + 1
  return requests[at]
end

-- wrk's own count leaves out redirects.
function response(status)
  if status < 200 or status > 299 then refused = refused + 1 end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"replies": %d, "seconds": %f, "p99_ms": %f, "refused": %d, "lost": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
    threads[1]:get("refused"), errors.connect + errors.read + errors.write + errors.timeout))
end
