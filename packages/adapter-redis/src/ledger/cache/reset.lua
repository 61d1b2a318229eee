-- Empties a cache shard and starts a new generation, unless another process has just done so.
-- KEYS: the shard's hash; its list of recent witnesses
-- ARGV: the generation to end, or ''; the new one; the journal's position and cursor
if (redis.call('HGET', KEYS[1], 'generation') or '') ~= ARGV[1] then return 0 end
redis.call('UNLINK', KEYS[1], KEYS[2])
redis.call('HSET', KEYS[1], 'generation', ARGV[2], 'position', ARGV[3], 'cursor', ARGV[4])
return 1
