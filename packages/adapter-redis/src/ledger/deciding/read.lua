-- Reads levels and records, and may take the location's lock, which only spares writers from undoing each other's work.
-- ARGV: the writer; how long to lock, or 0; level names as JSON; record names as JSON
-- Reply: JSON of a status (`read`, `ended` or `busy`), the state, the levels and the records
local state = loadState(ARGV[1])
if not state.whole then return '["ended"]' end
if ARGV[2] ~= '0' then
  if state.closed then return '["ended"]' end
  if lockedByOther(state, ARGV[1]) then return '["busy"]' end
  redis.call('HSET', STATE, 'locker', ARGV[1], 'lockedUntil', digits(state.now + ARGV[2]))
end
state.now = digits(state.now)
return cjson.encode({ 'read', state, getAll(STATE, cjson.decode(ARGV[3])), findRecords(cjson.decode(ARGV[4])) })
