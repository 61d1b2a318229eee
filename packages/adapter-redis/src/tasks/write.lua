-- KEYS: rows (a hash), places (a sorted set), receipts (a sorted set)
-- ARGV: key, expected stamp, guard's key, guard's stamp, before, patience in ms, stamp, place, value
--       An empty text stands for none; with no place the row is deleted.
-- Reply: 1 if this write has been applied, now or earlier; else 0
-- The hash has a field for each row's stamp ('s' and its key), place ('p') and value ('v'), and each place's key ('k').
local rows, places, receipts = KEYS[1], KEYS[2], KEYS[3]
local key, expected, guardKey, guardStamp, before, patience, stamp, place, value = unpack(ARGV)

-- The driver sends a script again when its reply is lost, and by then another write may have replaced the row.
if redis.call('ZSCORE', receipts, stamp) then return 1 end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local old = redis.call('HMGET', rows, 's' .. key, 'p' .. key)
if now >= tonumber(before) or (old[1] or '') ~= expected then return 0 end
if guardKey ~= '' and redis.call('HGET', rows, 's' .. guardKey) ~= guardStamp then return 0 end

-- Kept while the write could still apply, or its caller still be listening.
-- It is the first write because Redis refuses a script for lack of memory only there.
redis.call('ZADD', receipts, string.format('%.0f', math.max(tonumber(before), now + patience)), stamp)
redis.call('ZREMRANGEBYSCORE', receipts, '-inf', string.format('(%.0f', now))

if old[1] then
  redis.call('ZREM', places, old[2])
  redis.call('HDEL', rows, 's' .. key, 'p' .. key, 'v' .. key, 'k' .. old[2])
end
if place ~= '' then
  redis.call('ZADD', places, 0, place)
  redis.call('HSET', rows, 's' .. key, stamp, 'p' .. key, place, 'v' .. key, value, 'k' .. place, key)
end
return 1
