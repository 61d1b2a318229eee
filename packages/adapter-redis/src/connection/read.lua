-- Runs a command that only reads, on the primary.
-- KEYS: its key. ARGV: its name, then its other arguments. Reply: the command's.
if ARGV[1] ~= 'hmget' then return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2)) end
-- There may be more fields than unpack takes.
local values = {}
for at = 2, #ARGV do values[at - 1] = redis.call('hget', KEYS[1], ARGV[at]) end
return values
