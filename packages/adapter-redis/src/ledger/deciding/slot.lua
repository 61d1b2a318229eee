-- Put before each script of a location that Redis decides for. No script knows what a level or a record means.
-- KEYS: the state, which also holds the levels; recent records; older records; the stream of batches
local STATE, RECORDS, OLDER_RECORDS, STREAM = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

local function clock()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

-- Lua would write a large number with an exponent.
local function digits(number)
  return string.format('%d', number)
end

local FIELDS = {
  'head', 'closed', 'sequence', 'mark', 'posted', 'drained', 'drainedPosts', 'soonestDue', 'checksUntil',
  'locker', 'lockedUntil', 'drainer', 'drainerUntil', 'rotatedAt', 'rotatedSequence',
}

-- `whole` is false if Redis has lost any of the three hashes. A lost stream shows as a gap in the sequence.
local function loadState(writer)
  local state = {}
  for index, value in ipairs(redis.call('HMGET', STATE, unpack(FIELDS))) do state[FIELDS[index]] = value end
  state.whole = state.head and redis.call('EXISTS', RECORDS, OLDER_RECORDS) == 2
  state.lastWrite = redis.call('HGET', STATE, 'writer:' .. writer)
  state.now = clock()
  return state
end

local function lockedByOther(state, writer)
  return state.locker and state.locker ~= writer and tonumber(state.lockedUntil) > state.now
end

local function findRecords(names)
  local older = getAll(OLDER_RECORDS, names)
  local records = getAll(RECORDS, names)
  for index = 1, #names do records[index] = records[index] or older[index] end
  return records
end
