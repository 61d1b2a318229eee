-- Applies a batch and appends it to the stream, all or nothing, if the location is still as the batch was decided on.
-- ARGV: the writer; the head it decided on; the new head; names of records that must be absent, as JSON;
--       levels and records to set, as JSON pairs; the number of postings; the postings; their soonest due time;
--       the largest backlog; ids of the record's stale keys that this answers, as JSON
-- Reply: a status (`written`, `ended`, `moved` or `full`), the time, the soonest due time
local writer, newHead, count = ARGV[1], ARGV[3], tonumber(ARGV[7])
local state = loadState(writer)
local function reply(status)
  if state.locker == writer then redis.call('HDEL', STATE, 'locker') end
  return { status, digits(state.now), state.soonestDue or '0' }
end

-- The driver sends a script again if its reply was lost.
if count > 0 and state.lastWrite and string.match(state.lastWrite, ':(.*)') == newHead then return reply('written') end
if not state.whole or state.closed then return reply('ended') end
if state.head ~= ARGV[2] or lockedByOther(state, writer) then return reply('moved') end
for _, record in ipairs(findRecords(cjson.decode(ARGV[4]))) do
  if record then return reply('moved') end
end
if count > 0 and state.posted - state.drainedPosts >= tonumber(ARGV[10]) then return reply('full') end

local levels, records = cjson.decode(ARGV[5]), cjson.decode(ARGV[6])
if count > 0 or ARGV[11] ~= '[]' then
  -- First, because only a script's first write can be refused for lack of memory.
  local sequence = digits(state.sequence + 1)
  redis.call('XADD', STREAM, sequence .. '-0',
    'after', state.mark, 'mark', newHead, 'postedBefore', state.posted, 'postings', ARGV[8], 'staleIds', ARGV[11])
  if tonumber(ARGV[9]) < tonumber(state.soonestDue) then state.soonestDue = ARGV[9] end
  redis.call('HSET', STATE, 'sequence', sequence, 'mark', newHead, 'posted', digits(state.posted + count),
    'soonestDue', state.soonestDue)
  if count > 0 then redis.call('HSET', STATE, 'writer:' .. writer, sequence .. ':' .. newHead) end
end
redis.call('HSET', STATE, 'head', newHead)
setAll(STATE, levels)
setAll(RECORDS, records)
return reply('written')
