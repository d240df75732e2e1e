-- An Application's health, taken from its status only while that speaks of the present spec.
-- Argo CD runs this without Lua's string library.
local notes = obj.metadata.annotations or {}
local spec, status = obj.spec or {}, obj.status or {}
local sync, operation = status.sync or {}, status.operationState or {}

local function verdict(health, message)
  return {status = health, message = message}
end

-- Argo CD adds and drops empty fields as it likes.
local function empty(value)
  if type(value) ~= "table" then
    return value == nil or value == "" or value == false
  end
  for _, inner in pairs(value) do
    if not empty(inner) then return false end
  end
  return true
end

local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then
    return a == b or (empty(a) and empty(b))
  end
  for key, inner in pairs(a) do
    if not same(inner, b[key]) then return false end
  end
  for key, inner in pairs(b) do
    if a[key] == nil and not empty(inner) then return false end
  end
  return true
end

local function sources(of)
  if empty(of.sources) then return {of.source} end
  return of.sources
end

if notes["playground.pulumi.io/unawaited"] == "true" then
  return verdict("Healthy", "Nobody waits for this Application")
end

local truths = {["true"] = true, True = true, TRUE = true, t = true, T = true, ["1"] = true}
if truths[notes["argocd.argoproj.io/skip-reconcile"] or ""] then
  return verdict("Progressing", "Paused")
end
if obj.operation ~= nil or operation.phase == "Running" or operation.phase == "Terminating" then
  return verdict("Progressing", "An operation is pending")
end

local compared = sync.comparedTo
if compared == nil
  or not same(sources(spec), sources(compared))
  or not same(spec.destination, compared.destination)
  or not same(spec.ignoreDifferences, compared.ignoreDifferences) then
  return verdict("Progressing", "The present spec has not been compared")
end

local errors = {
  ComparisonError = true, DeletionError = true, InvalidSpecError = true, SyncError = true, UnknownError = true,
}
for _, condition in ipairs(status.conditions or {}) do
  if errors[condition.type or ""] then
    return verdict("Degraded", condition.message or condition.type)
  end
end

if sync.status ~= "Synced" then
  return verdict("Progressing", "Not synced")
end
local health = status.health or {}
if health.status == "Healthy" or health.status == "Degraded" or health.status == "Suspended" then
  return verdict(health.status, health.message or "")
end
return verdict("Progressing", "Not healthy yet")
