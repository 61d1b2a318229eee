-- The usual recipe: hold all of an order's lines or none, once for its id, and note it in a stream.
-- KEYS: the order; the stream; a hash for each line's SKU. ARGV: the order as JSON; each line's quantity
if redis.call('EXISTS', KEYS[1]) == 1 then return 'replayed' end
for line = 3, #KEYS do
  local level = redis.call('HMGET', KEYS[line], 'onHand', 'reserved')
  if level[1] - level[2] < tonumber(ARGV[line - 1]) then return 'refused' end
end
for line = 3, #KEYS do redis.call('HINCRBY', KEYS[line], 'reserved', ARGV[line - 1]) end
redis.call('SET', KEYS[1], ARGV[1])
redis.call('XADD', KEYS[2], '*', 'order', ARGV[1])
return 'done'
