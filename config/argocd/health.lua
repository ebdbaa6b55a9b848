-- Argo CD's health check for every kind of Reins. It uses no library, so it needs no useOpenLibs.
if obj.kind == "RunLog" or obj.kind == "DeploymentRecord" or obj.kind == "ChangeRecord" then
  return { status = "Healthy", message = "" }
end
-- An operator for some namespaces gives it no status.
if obj.kind == "ClusterTemplate" and obj.status == nil then return { status = "Healthy", message = "" } end

local status = obj.status or {}
local ready = {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.type == "Ready" then ready = condition end
end

if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator" }
end

local health = "Progressing"
if ready.status == "True" then
  health = obj.spec.suspend and "Suspended" or "Healthy"
elseif ready.status == "False" then
  health = "Degraded"
elseif status.phase == "Waiting" and status.reason ~= "WaitingForLock" then
  health = "Suspended"
end
return { status = health, message = ready.message or "" }
