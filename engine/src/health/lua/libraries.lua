-- The libraries that scripts see. A C function is passed on only if its time is linear in the memory that it touches;
-- the others are written here, where the budget counts each instruction. Where Argo CD's interpreter is more lenient
-- than Lua 5.1, so are these.
local find, caught = ...
local select, type, rawget, rawset, tostring, unpack = select, type, rawget, rawset, tostring, unpack
local sub, concat, floor = string.sub, table.concat, math.floor

local function pick(library, names)
  local picked = {}
  for name in names:gmatch("%S+") do picked[name] = library[name] end
  return picked
end

local base = pick(_G, "_VERSION assert error ipairs rawequal select tostring type unpack")
local tables = pick(table, "concat foreachi getn maxn")
local strings = pick(string, "byte char len lower reverse sub upper")
local maths = pick(math, [[abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min
  mod modf pi pow rad sin sinh sqrt tan tanh]])
local times = pick(os, "clock difftime")

function base.print() end

function base.collectgarbage() return 0 end

local function settle(ok, ...)
  if ok then return ok, ... end
  return ok, caught((...))
end

function base.pcall(...) return settle(pcall(...)) end

-- Lua's own would run the handler inside the hook that raised, where no instruction is counted.
function base.xpcall(body, handler)
  local function handle(ok, ...)
    if ok then return ok, ... end
    return ok, (select(2, base.pcall(handler, ...)))
  end
  return handle(base.pcall(body))
end

-- In Argo CD a hash such as "54e8" is no number.
function base.tonumber(value, radix)
  if type(value) == "string" and not radix and find(value, "^[^.xX]*[eEnN]") then return nil end
  return tonumber(value, radix)
end

function tables.insert(list, ...)
  local last, position, value = #list + 1, ...
  if select("#", ...) < 2 then position, value = last, position end
  for index = last, position + 1, -1 do rawset(list, index, rawget(list, index - 1)) end
  rawset(list, position, value)
end

function tables.remove(list, position)
  local last = #list
  position = position or last
  if position < 1 or position > last then return nil end
  local value = rawget(list, position)
  for index = position, last do rawset(list, index, rawget(list, index + 1)) end
  return value
end

-- Stable, like Argo CD's on short lists, and content with an inconsistent order.
local function sort(list, first, last, less)
  if last - first < 12 then
    for unsorted = first + 1, last do
      for index = unsorted, first + 1, -1 do
        if not less(list[index], list[index - 1]) then break end
        list[index], list[index - 1] = list[index - 1], list[index]
      end
    end
    return
  end
  local middle, lower = floor((first + last) / 2), {}
  sort(list, first, middle, less)
  sort(list, middle + 1, last, less)
  for index = first, middle do lower[index - first + 1] = list[index] end
  local left, right = 1, middle + 1
  for index = first, last do
    if index == right then return end
    if right <= last and less(list[right], lower[left]) then
      list[index], right = list[right], right + 1
    else
      list[index], left = lower[left], left + 1
    end
  end
end

function tables.sort(list, less) sort(list, 1, #list, less or function(a, b) return a < b end) end

strings.find = find

function strings.rep(text, count) return text == "" and text or string.rep(text, count) end

-- Turns what `find` gives into the captures, or the whole match if there are none.
local function captures(text, first, last, ...)
  if not first then return nil end
  if ... then return ... end
  return sub(text, first, last)
end

function strings.match(text, pattern, init) return captures(text, find(text, pattern, init)) end

-- Iterates over the matches, giving a list of what `find` gives for each.
local function matches(text, pattern)
  local from, size = 1, string.len(text)
  return function()
    local found = from <= size + 1 and { find(text, pattern, from) } or {}
    if not found[1] then return nil end
    from = sub(pattern, 1, 1) == "^" and size + 2 or math.max(found[1], found[2]) + 1
    return found
  end
end

function strings.gmatch(text, pattern)
  local next_match = matches(text, pattern)
  return function() return captures(text, unpack(next_match() or {})) end
end

strings.gfind = strings.gmatch

local function replacement(with, whole, ...)
  if type(with) == "function" then return with(...) or whole end
  if type(with) == "table" then return with[(...)] or whole end
  if not find(with, "%", 1, true) then return with end
  local groups = { [0] = whole, ... }
  return strings.gsub(with, "%%(.)", function(mark) return groups[tonumber(mark)] or mark end)
end

function strings.gsub(text, pattern, with, limit)
  local pieces, done, count = {}, 0, 0
  for found in matches(text, pattern) do
    if limit and count >= limit then break end
    pieces[2 * count + 1] = sub(text, done + 1, found[1] - 1)
    pieces[2 * count + 2] = replacement(with, sub(text, found[1], found[2]), captures(text, unpack(found)))
    done, count = found[2], count + 1
  end
  return concat(pieces) .. sub(text, done + 1), count
end

-- Argo CD's takes any value for any directive, and never fails.
function strings.format(template, ...)
  local ok, text = base.pcall(string.format, template, ...)
  if ok then return text end
  local values, used = { ... }, 0
  return (strings.gsub(template, "%%[-+ #%d.]*.", function(directive)
    if directive == "%%" then return "%" end
    used = used + 1
    ok, text = base.pcall(string.format, directive, values[used])
    return ok and text or tostring(values[used])
  end))
end

-- Times are in UTC, as in Argo CD's image, so that every replica agrees.
function times.date(format, time)
  format = format or "%c"
  return os.date(sub(format, 1, 1) == "!" and format or "!" .. format, time)
end

function times.time(date)
  if date == nil then return os.time() end
  local function field(name, default) return tonumber(date[name]) or default end
  -- Years are counted from March, so that the leap day comes last.
  local months = field("year", -1) * 12 + field("month", -1) - 3
  local year = floor(months / 12)
  local leap_days = floor(year / 4) - floor(year / 100) + floor(year / 400)
  local days = year * 365 + leap_days + floor((153 * (months % 12) + 2) / 5) + field("day", -1) - 719469
  return days * 86400 + field("hour", 12) * 3600 + field("min", 0) * 60 + field("sec", 0)
end

return { base = base, table = tables, string = strings, math = maths, os = times }
