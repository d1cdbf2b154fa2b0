-- Runs the script in globals of its own, and reads its result. Nothing that a script can write to outlives the
-- evaluation: it sees the shared libraries only through new tables whose metatables it cannot reach.
local script, libraries, open_libs, named, ID, statuses = ...
local type, next, rawget, rawset, setmetatable, setfenv = type, next, rawget, rawset, setmetatable, setfenv
local base, lower = libraries.base, string.lower

-- Those of the current evaluation.
local add_others, strings

-- Gives a partial table the members that the script does not name. See convert.rs.
local function whole(value)
  local id = type(value) == "table" and rawget(value, ID)
  if id then
    rawset(setmetatable(value, nil), ID, nil)
    add_others(value, id)
  end
  return value
end

local partial = {}

function partial.__index(table, key)
  if not named[key] and type(key) == "string" then return whole(table)[key] end
end

function partial.__newindex(table, key, value) rawset(named[key] and table or whole(table), key, value) end

function base.next(table, key) return next(whole(table), key) end

function base.pairs(table) return base.next, table end

function base.rawget(table, key) return rawget(whole(table), key) end

function base.rawset(table, key, value) return rawset(whole(table), key, value) end

function base.setmetatable(table, metatable) return setmetatable(whole(table), whole(metatable)) end

function base.getmetatable(value) return type(value) == "table" and getmetatable(whole(value)) or nil end

-- Methods of strings come from the script's own `string`, to which it may have added.
getmetatable("").__index = function(_, name) return strings[name] end

local views = {}
for name, library in next, libraries do views[name] = { __index = library, __metatable = false } end

local function new_globals(object)
  local modules = { table = setmetatable({}, views.table), os = setmetatable({}, views.os) }
  local function require(name) return modules[name] or error("module not found") end
  local globals = { obj = object, actionParams = {}, require = require, table = modules.table, _G = false }
  if open_libs then
    strings = setmetatable({}, views.string)
    modules.string, modules.math = strings, setmetatable({}, views.math)
    globals.string, globals.math, globals.os = strings, modules.math, modules.os
  end
  globals._G = globals
  return setmetatable(globals, views.base)
end

-- Whether Argo CD could write the value as JSON, which it does before it reads the status.
local function is_encodable(value, seen)
  if type(value) ~= "table" then return type(value) ~= "function" end
  if seen[value] then return false end
  seen[value] = true
  local count, is_list = 0, type((next(whole(value)))) == "number"
  for key, member in next, value do
    count = count + 1
    if is_list and key ~= count or not is_list and type(key) ~= "string" then return false end
    if type(member) ~= "string" and not is_encodable(member, seen) then return false end
  end
  return true
end

-- The index of the status that the script's last result stands for, or nil for an empty one.
local function status_of(...)
  local result = select(-1, nil, ...)
  if result == nil then return nil end
  if type(result) ~= "table" or not is_encodable(result, {}) then return statuses.Unknown end
  if type((next(result))) ~= "string" then return nil end
  local status
  for key, value in next, result do
    -- Go's JSON reader ignores the case of keys.
    key = lower(key)
    if (key == "status" or key == "message") and type(value) ~= "string" then return nil end
    if key == "status" then status = value end
  end
  return statuses[rawget(result, "status") or status] or statuses.Unknown
end

local function run() return status_of(script()) end

-- Gives false if the script failed, or else true and its status.
local function evaluate(object, completer)
  add_others = completer
  setfenv(script, new_globals(object))
  local ok, status = base.pcall(run)
  -- Lets the object be collected.
  setfenv(script, partial)
  return ok, ok and status or nil
end

return evaluate, partial
