-- Checks that the stream goes on where the record has got to, and if so lets go of what the record has.
-- ARGV: the writer; the record's last sequence and mark; the replay window; how long to be the drainer, or 0
-- Reply: JSON of the state, with `follows` and `drains`
local state, drained = loadState(ARGV[1]), tonumber(ARGV[2])
local function reply()
  state.now = digits(state.now)
  return cjson.encode(state)
end
if not state.whole then return reply() end

local nextId = digits(drained + 1) .. '-0'
local entry = redis.call('XRANGE', STREAM, nextId, nextId)[1]
if entry then
  state.follows = entry[2][2] == ARGV[3]
else
  state.follows = tonumber(state.sequence) == drained and state.mark == ARGV[3]
end
if not state.follows then return reply() end

-- A removal comes first, since Redis then allows the rest even when its memory is full.
redis.call('XTRIM', STREAM, 'MINID', nextId)
redis.call('HSET', STATE, 'drained', ARGV[2], 'drainedPosts', entry and entry[2][6] or state.posted)

-- Copies a page of the older records that are still open to the recent ones, and tells whether that was the last.
local function carryOpenRecords()
  local OPEN = ',"open"]'
  local cursor, page = unpack(redis.call('HSCAN', OLDER_RECORDS, redis.call('HGET', STATE, 'carriedTo') or 0, 'COUNT', 5000))
  for index = 2, #page, 2 do
    if string.sub(page[index], -#OPEN) == OPEN then redis.call('HSETNX', RECORDS, page[index - 1], page[index]) end
  end
  redis.call('HSET', STATE, 'carriedTo', cursor)
  return cursor == '0'
end

-- Settled records leave a whole hash at a time, once all in it are drained and a window old.
local isOld = state.now - state.rotatedAt >= tonumber(ARGV[4]) and drained >= tonumber(state.rotatedSequence)
if isOld and carryOpenRecords() then
  redis.call('UNLINK', OLDER_RECORDS)
  redis.call('RENAME', RECORDS, OLDER_RECORDS)
  redis.call('HSET', RECORDS, '', '')
  redis.call('HSET', STATE, 'rotatedAt', digits(state.now), 'rotatedSequence', state.sequence)
end

local free = not state.drainer or state.drainer == ARGV[1] or tonumber(state.drainerUntil) <= state.now
if entry and ARGV[5] ~= '0' and free then
  redis.call('HSET', STATE, 'drainer', ARGV[1], 'drainerUntil', digits(state.now + ARGV[5]))
  state.drains = true
end
return reply()
