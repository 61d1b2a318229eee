-- Put before each of the ledger's scripts. Lua can unpack only a few thousand values at once.
local STEP = 2000

local function getAll(key, fields)
  if #fields == 0 then return {} end
  if #fields <= STEP then return redis.call('HMGET', key, unpack(fields)) end
  local values = {}
  for first = 1, #fields, STEP do
    for index, value in ipairs(redis.call('HMGET', key, unpack(fields, first, math.min(first + STEP - 1, #fields)))) do
      values[first + index - 1] = value
    end
  end
  return values
end

local function setAll(key, pairList)
  for first = 1, #pairList, STEP do
    redis.call('HSET', key, unpack(pairList, first, math.min(first + STEP - 1, #pairList)))
  end
end
