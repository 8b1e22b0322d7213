-- Adds one batch to the totals and moves its partitions' marks, or does nothing at all.
-- Returns 1, or 0 if a mark is not the expected one. layout.py describes the keys.
local marks, prefix = KEYS[1], ARGV[1]
local keep, batch = cmsgpack.unpack(ARGV[2]), cmsgpack.unpack(ARGV[3])
local call, format = redis.call, string.format

for _, move in ipairs(batch.moves) do
  if tonumber(call('HGET', marks, move.partition) or 0) ~= move.start then return 0 end
end

local clock = call('TIME')
local now = tonumber(clock[1])
-- Revisions follow the clock, so that they still rise after Redis has lost its data.
local revision = now * 1000 + math.floor(clock[2] / 1000)

for _, move in ipairs(batch.moves) do
  -- A full Redis refuses a script's first write and no later one.
  call('HSET', marks, move.partition, format('%d', move['end']))
  if batch.live then call('HSET', marks, move.partition .. ':time', now) end
  for name, count in pairs(move.summary) do
    if count > 0 then
      call('HINCRBY', prefix .. 'summary', name, count)
      call('HINCRBY', marks, move.partition .. ':' .. name, count)
    end
  end
end

-- Totals. A window is a table from series to twelve numbers.

local WIDTH, CELL = 12, '[' .. string.rep('%d,', 12) .. '%d]'

local function roll_up(windows, seconds)
  local wider = {}
  for start, window in pairs(windows) do
    start = start - start % seconds
    local sums = wider[start] or {}
    wider[start] = sums
    for series, numbers in pairs(window) do
      local sum = sums[series]
      if sum then
        for i = 1, WIDTH do sum[i] = sum[i] + numbers[i] end
      else
        sums[series] = {unpack(numbers)}
      end
    end
  end
  return wider
end

local function write(span, windows)
  local starts, expiries, ttl = prefix .. 'starts:' .. span, prefix .. 'expiries:' .. span, keep[span]
  for _, start in ipairs(call('ZRANGEBYSCORE', expiries, '-inf', now, 'LIMIT', 0, 5000)) do
    call('ZREM', starts, start)
    call('ZREM', expiries, start)
  end
  local expiry = format('%d', now + ttl)
  for start, window in pairs(windows) do
    start = format('%d', start)
    local key = prefix .. span .. ':' .. start
    for series, numbers in pairs(window) do
      local cell = call('HGET', key, series)
      numbers[WIDTH + 1] = revision
      if cell then
        local old = cjson.decode(cell)
        for i = 1, WIDTH do numbers[i] = numbers[i] + old[i] end
        numbers[WIDTH + 1] = math.max(revision, old[WIDTH + 1] + 1)
      elseif span == 'day' then
        call('SADD', prefix .. 'series', series)
      end
      cell = format(CELL, unpack(numbers))
      call('HSET', key, series, cell)
      if span == 'minute' and #series > 2 and series:sub(-2) == '||' then
        call('HSET', prefix .. 'dirty', start .. ' ' .. series, cell)
      end
    end
    call('EXPIREAT', key, expiry)
    call('ZADD', starts, start, start)
    call('ZADD', expiries, expiry, start)
  end
  -- An older window outlives these if the retention has been shortened.
  local last = call('ZRANGE', expiries, -1, -1, 'WITHSCORES')[2]
  call('EXPIREAT', starts, last)
  call('EXPIREAT', expiries, last)
end

if #batch.minutes > 0 then
  local minutes = {}
  for _, minute in ipairs(batch.minutes) do
    local window = {}
    for i, series in ipairs(minute[2]) do
      window[series] = {unpack(minute[3], (i - 1) * WIDTH + 1, i * WIDTH)}
    end
    minutes[minute[1]] = window
  end
  local hours = roll_up(minutes, 3600)
  local days = roll_up(hours, 86400)
  write('minute', minutes)
  write('hour', hours)
  write('day', days)
end

-- Deletions. Two tables of bits take turns, so that each is remembered for the text retention.

local period = math.floor(now / keep.text)
local deleted, deleted_before = prefix .. 'deleted:' .. period, prefix .. 'deleted:' .. (period - 1)
for i, id in ipairs(batch.deleted) do
  call('SETBIT', deleted, batch.deleted_bits[i], 1)
  call('DEL', prefix .. 'example:' .. id)
end
call('EXPIREAT', deleted, (period + 2) * keep.text)

-- Examples. A post is stored once, with a count of the series that list it. A full series drops
-- a post at random, which keeps many recent ones and a few old ones.

for _, example in ipairs(batch.examples) do
  local id, bit, record, time, wanted = unpack(example)
  local post = prefix .. 'example:' .. id
  if call('GETBIT', deleted, bit) + call('GETBIT', deleted_before, bit) + call('EXISTS', post) == 0 then
    call('HSET', post, 'record', record, 'uses', #wanted)
    call('EXPIRE', post, keep.text)
    for _, series in ipairs(wanted) do
      local list = prefix .. 'examples:' .. series
      call('ZREM', list, id)
      for _ = keep.examples, call('ZCARD', list) do
        local dropped = call('ZRANDMEMBER', list)
        call('ZREM', list, dropped)
        dropped = prefix .. 'example:' .. dropped
        if call('HINCRBY', dropped, 'uses', -1) <= 0 then call('DEL', dropped) end
      end
      call('ZADD', list, time, id)
      call('EXPIRE', list, keep.text)
    end
  end
end

return 1
