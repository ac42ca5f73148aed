# Teaches Argo CD the health of tables, writers and sets:
#   kubectl patch configmap argocd-cm -n argocd --patch-file examples/argocd-health.yaml
data:
  resource.customizations: |
    "tributary.dev/*":
      health.lua: |
        local now = {}
        for _, condition in ipairs((obj.status or {}).conditions or {}) do
          if condition.observedGeneration == obj.metadata.generation then
            now[condition.type] = condition
          end
        end
        local function is(kind) return now[kind] ~= nil and now[kind].status == "True" end
        if now.Ready == nil then
          return {status = "Progressing", message = "Waiting for the operator"}
        end
        local reason, status = now.Ready.reason, "Progressing"
        if is("Stalled") or reason == "NoProgress" then
          status = "Degraded"
        elseif is("Suspended") then
          status = "Suspended"
        elseif is("Ready") or reason == "ScaledToZero" then
          status = "Healthy"
        end
        local detail = now.Ready.message or ""
        return {status = status, message = detail == "" and reason or reason .. ": " .. detail}
