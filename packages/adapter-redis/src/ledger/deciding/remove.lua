-- Ends an epoch. A mark stays for a while, so that a slow process cannot start it a second time.
local KEPT_SECONDS = 3600
redis.call('UNLINK', STATE, RECORDS, OLDER_RECORDS, STREAM)
redis.call('HSET', STATE, 'closed', 1)
redis.call('EXPIRE', STATE, KEPT_SECONDS)
