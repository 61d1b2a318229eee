-- Sets a field of the state, if the state is there and another field has the expected value ('' for absent).
-- ARGV: the field to test; its expected value; the field to set; its value
if redis.call('HEXISTS', STATE, 'head') == 0 or (redis.call('HGET', STATE, ARGV[1]) or '') ~= ARGV[2] then return 0 end
redis.call('HSET', STATE, ARGV[3], ARGV[4])
return 1
