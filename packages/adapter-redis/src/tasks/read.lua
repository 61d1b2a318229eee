-- KEYS: rows (a hash), places (a sorted set)
-- ARGV: 'keys', key...  or  'range', min, max, limit
-- Reply: seconds, microseconds, then key, stamp, place and value for each row
local rows, places = KEYS[1], KEYS[2]
local reply = redis.call('TIME')

local function add(key)
  local row = redis.call('HMGET', rows, 's' .. key, 'p' .. key, 'v' .. key)
  if not row[1] then return end
  reply[#reply + 1] = key
  for field = 1, 3 do reply[#reply + 1] = row[field] end
end

if ARGV[1] == 'keys' then
  for index = 2, #ARGV do add(ARGV[index]) end
  return reply
end

for _, place in ipairs(redis.call('ZRANGEBYLEX', places, ARGV[2], ARGV[3], 'LIMIT', 0, ARGV[4])) do
  local key = redis.call('HGET', rows, 'k' .. place)
  -- Only an eviction of the hash leaves a place without a row. Left there, it would block its queue for good.
  if key then add(key) else redis.call('ZREM', places, place) end
end
return reply
