-- Every step on a topic. Each is safe to repeat, except that a repeated append delivers its messages twice.
-- KEYS: the topic's state, then one stream for each partition. An entry's id is its offset.
-- ARGV: the step, then its own arguments
-- The state has, for each partition P:
--   head:P, tail:P       the last message appended and the last dropped, each as "offset bytes-up-to-it"
--   place:GROUP:P        the same for the last that a group has acknowledged
--   claim:GROUP:P        "id expiry offset bytes-up-to-it" for a batch that is being handled
local STATE, PARTITIONS, MESSAGE_BYTES = KEYS[1], #KEYS - 1, 32

local state = {}
local flat = redis.call('HGETALL', STATE)
for index = 1, #flat, 2 do state[flat[index]] = flat[index + 1] end
if state.partitions and tonumber(state.partitions) ~= PARTITIONS then return { 'partitions', state.partitions } end

local function digits(number) return string.format('%.0f', number) end
local function pointOf(text)
  local offset, bytes = string.match(text or '0 0', '(%d+) (%d+)$')
  return tonumber(offset), tonumber(bytes)
end
local function set(field, value)
  state[field] = value
  redis.call('HSET', STATE, field, value, 'partitions', PARTITIONS)
end
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
local function claimOf(name)
  return string.match(state['claim:' .. name] or '', '^(%S+) (%d+) (.*)$')
end

local function dropAcknowledged(partition)
  local slowest
  for field, place in pairs(state) do
    if string.match(field, '^place:.*:(%d+)$') == tostring(partition) then
      if not slowest or pointOf(place) < pointOf(slowest) then slowest = place end
    end
  end
  if not slowest then return end
  redis.call('XTRIM', KEYS[partition + 2], 'MINID', digits(pointOf(slowest) + 1))
  set('tail:' .. partition, slowest)
end

local function readBatch(partition, place, limit, bytesMax)
  local offset, start = pointOf(place)
  local reply, last = { 'ok', partition }, nil
  repeat
    -- A few at a time, since each may be large.
    local count = math.min(limit, last and 64 or 4)
    local entries = redis.call('XRANGE', KEYS[partition + 2], digits(offset + 1), '+', 'COUNT', count)
    for _, entry in ipairs(entries) do
      local fields = entry[2]
      offset = string.match(entry[1], '^%d+')
      last, limit = offset .. ' ' .. fields[6], limit - 1
      reply[#reply + 1], reply[#reply + 2], reply[#reply + 3] = offset, fields[2], fields[4]
      if fields[6] - start >= bytesMax then return reply, last end
    end
  until #entries < count or limit == 0
  return reply, last
end

local steps = {}

-- The most bytes that the topic keeps; then each message's partition, key and value
function steps.append(bytesMax)
  local offsets, sizes, kept = {}, {}, 0
  for partition = 0, PARTITIONS - 1 do
    offsets[partition], sizes[partition] = pointOf(state['head:' .. partition])
    kept = kept + sizes[partition] - select(2, pointOf(state['tail:' .. partition]))
    -- Redis has evicted the state, and the offsets start again.
    if not state.partitions then redis.call('DEL', KEYS[partition + 2]) end
  end
  if kept >= tonumber(bytesMax) then return { 'full' } end
  local touched = {}
  for index = 3, #ARGV, 3 do
    local partition, key, value = tonumber(ARGV[index]), ARGV[index + 1], ARGV[index + 2]
    offsets[partition], sizes[partition] = offsets[partition] + 1, sizes[partition] + MESSAGE_BYTES + #key + #value
    redis.call('XADD', KEYS[partition + 2], digits(offsets[partition]) .. '-0', 'k', key, 'v', value, 'b', digits(sizes[partition]))
    touched[partition] = true
  end
  for partition in pairs(touched) do set('head:' .. partition, digits(offsets[partition]) .. ' ' .. digits(sizes[partition])) end
end

function steps.addGroup(group)
  for partition = 0, PARTITIONS - 1 do
    if not state.partitions then redis.call('DEL', unpack(KEYS, 2)) end
    local field = 'place:' .. group .. ':' .. partition
    if not state[field] then set(field, state['tail:' .. partition] or '0 0') end
    state.partitions = PARTITIONS
  end
end

-- Reply: the partition, then each message's offset, key and value
function steps.take(group, id, ttlMs, first, limit, bytesMax)
  steps.addGroup(group)
  local time = now()
  for step = 0, PARTITIONS - 1 do
    local partition = (first + step) % PARTITIONS
    local name, head = group .. ':' .. partition, state['head:' .. partition]
    local holder, expiry = claimOf(name)
    if pointOf(state['place:' .. name]) < pointOf(head) and (not holder or holder == id or tonumber(expiry) <= time) then
      local reply, last = readBatch(partition, state['place:' .. name], tonumber(limit), tonumber(bytesMax))
      if last then
        set('claim:' .. name, id .. ' ' .. digits(time + ttlMs) .. ' ' .. last)
        return reply
      end
      -- Redis has evicted the stream. What it held must not keep the topic full.
      set('place:' .. name, head)
      dropAcknowledged(partition)
    end
  end
end

function steps.renew(group, partition, id, ttlMs)
  local name = group .. ':' .. partition
  local holder, _, last = claimOf(name)
  if holder ~= id then return { 'lost' } end
  set('claim:' .. name, id .. ' ' .. digits(now() + ttlMs) .. ' ' .. last)
end

function steps.settle(group, partition, id, handled)
  local name = group .. ':' .. partition
  local holder, _, last = claimOf(name)
  if holder ~= id then return { 'lost' } end
  -- First: a script that has begun to write is not refused for lack of memory, and this is what frees it.
  redis.call('HDEL', STATE, 'claim:' .. name)
  if handled ~= '1' then return end
  set('place:' .. name, last)
  dropAcknowledged(tonumber(partition))
end

function steps.backlog(group)
  local count = 0
  for partition = 0, PARTITIONS - 1 do
    local place = state['place:' .. group .. ':' .. partition] or state['tail:' .. partition]
    count = count + pointOf(state['head:' .. partition]) - pointOf(place)
  end
  return { 'ok', digits(count) }
end

function steps.removeGroup(group)
  for partition = 0, PARTITIONS - 1 do
    local name = group .. ':' .. partition
    redis.call('HDEL', STATE, 'place:' .. name, 'claim:' .. name)
    state['place:' .. name] = nil
    dropAcknowledged(partition)
  end
end

function steps.removeTopic()
  redis.call('DEL', unpack(KEYS))
end

return steps[ARGV[1]](unpack(ARGV, 2, 7)) or { 'ok' }
