-- Starts an epoch, unless it has been started.
-- ARGV: a head; recent records as JSON pairs; for how long new ids must also be looked up in the record
-- Reply: 0 if the epoch is over, else 1
if redis.call('EXISTS', STATE) == 1 then return redis.call('HEXISTS', STATE, 'head') end
local now = clock()
-- Redis keeps no empty hash, and an absent one must mean a loss.
redis.call('HSET', RECORDS, '', '')
redis.call('HSET', OLDER_RECORDS, '', '')
setAll(RECORDS, cjson.decode(ARGV[2]))
redis.call('HSET', STATE, 'head', ARGV[1], 'sequence', 0, 'mark', '', 'posted', 0, 'drained', 0, 'drainedPosts', 0,
  'soonestDue', 0, 'checksUntil', digits(now + ARGV[3]), 'rotatedAt', digits(now), 'rotatedSequence', 0)
return 1
