-- Reads batches from the stream, up to a size.
-- ARGV: the sequence to read after; the size in bytes
-- Reply: for each batch its sequence, the mark before it, its own mark, its postings and its stale ids
local batches, bytes, start = {}, 0, digits(ARGV[1] + 1)
while true do
  local entries = redis.call('XRANGE', STREAM, start, '+', 'COUNT', 8)
  if #entries == 0 then return batches end
  for _, entry in ipairs(entries) do
    bytes = bytes + #entry[2][8]
    if #batches > 0 and bytes > tonumber(ARGV[2]) then return batches end
    batches[#batches + 1] = { string.match(entry[1], '^%d+'), entry[2][2], entry[2][4], entry[2][8], entry[2][10] }
    start = '(' .. entry[1]
  end
end
