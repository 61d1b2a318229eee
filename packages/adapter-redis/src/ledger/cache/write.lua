-- Writes levels to a cache shard, each only if it is newer, and moves the shard's journal cursor.
-- KEYS: the shard's hash; its list of recent witnesses
-- ARGV: the generation known before the levels were read or written; levels as JSON pairs; witnesses as JSON, or '';
--       the last witness; then, from the journal only: the position read from, the position reached, its cursor
-- Reply: 0 if the shard is gone, else 1
local WITNESS_BYTES_KEPT = 1000000

local generation, position = unpack(redis.call('HMGET', KEYS[1], 'generation', 'position'))
if not generation then return 0 end
-- After a reset, an absent level may have had newer values than a writer from before knows.
local current = generation == ARGV[1]

local function versionOf(level)
  return tonumber(string.match(level, '^%d+')) or -1
end

local given, names, newer = cjson.decode(ARGV[2]), {}, {}
for index = 1, #given / 2 do names[index] = given[2 * index - 1] end
for index, cached in ipairs(getAll(KEYS[1], names)) do
  local level = given[2 * index]
  if (not cached and current) or (cached and cached ~= level and versionOf(cached) < versionOf(level)) then
    newer[#newer + 1] = names[index]
    newer[#newer + 1] = level
  end
end
setAll(KEYS[1], newer)

if ARGV[3] ~= '' and (#newer > 0 or not ARGV[5]) then
  local lists = redis.call('LPUSH', KEYS[2], ARGV[3])
  local bytes = #ARGV[3] + (lists > 1 and tonumber(redis.call('HGET', KEYS[1], 'witnessBytes')) or 0)
  while bytes > WITNESS_BYTES_KEPT and lists > 1 do
    bytes, lists = bytes - #redis.call('RPOP', KEYS[2]), lists - 1
  end
  redis.call('HSET', KEYS[1], 'witness', ARGV[4], 'witnessBytes', bytes)
end

-- A shard that went back in time keeps its older cursor, and so is caught up from there.
position = tonumber(position) or -1
if ARGV[5] and current and position >= tonumber(ARGV[5]) and position < tonumber(ARGV[6]) then
  redis.call('HSET', KEYS[1], 'position', ARGV[6], 'cursor', ARGV[7])
end
return 1
