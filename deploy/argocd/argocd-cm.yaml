# A patch for Argo CD's ConfigMap: health checks for Affidavit's kinds, and actions on Proposals.
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/argocd-cm.yaml
#
# An action writes as Argo CD, not as the person who clicked. Read docs/guides/use-gitops.md before you let it approve.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.affidavit.dev_DesiredState: &readiness |
    local status = obj.status or {}
    local conditions = {}
    for _, each in ipairs(status.conditions or {}) do
      conditions[each.type] = each
    end
    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator"}
    end

    local health = "Degraded"
    if ready.status == "True" then
      health = "Healthy"
    elseif ready.reason == "AwaitingApproval" or ready.reason == "Suspended" then
      health = "Suspended"
    elseif conditions.Reconciling or ready.reason == "NoEvidence" or ready.reason == "Deleting" then
      health = "Progressing"
    end
    return {status = health, message = ready.reason .. ": " .. (ready.message or "")}
  resource.customizations.health.affidavit.dev_ExternalSystem: *readiness
  resource.customizations.health.affidavit.dev_ChangePolicy: *readiness
  resource.customizations.health.affidavit.dev_Approval: *readiness
  resource.customizations.health.affidavit.dev_Offer: *readiness
  resource.customizations.health.affidavit.dev_AccessRequest: *readiness

  resource.customizations.health.affidavit.dev_Proposal: |
    local status = obj.status or {}
    for _, each in ipairs(status.conditions or {}) do
      if each.type == "Discharged" and each.reason == "Overdue" then
        return {status = "Degraded", message = each.message}
      end
    end
    local by_phase = {
      Pending = "Suspended",
      Verified = "Healthy",
      Superseded = "Healthy",
      Held = "Degraded",
      Unconverged = "Degraded",
      NotStarted = "Degraded",
      Denied = "Degraded",
    }
    return {status = by_phase[status.phase or ""] or "Progressing", message = status.message or ""}

  resource.customizations.health.affidavit.dev_Finding: |
    local health = "Progressing"
    for _, each in ipairs((obj.status or {}).conditions or {}) do
      if each.type == "Actionable" and each.status == "False" then
        health = "Degraded"
      end
    end
    return {status = health, message = obj.spec.message}

  # The admission guard takes a decision only under the caller's own name. If Argo CD reaches this cluster as
  # another user, put that name in both actions.
  resource.customizations.actions.affidavit.dev_Proposal: |
    discovery.lua: |
      local phase = (obj.status or {}).phase
      local open = obj.spec.action ~= "Expire" and (phase == "Pending" or phase == "Approved")
      return {approve = {disabled = not (open and phase == "Pending")}, deny = {disabled = not open}}
    definitions:
      - name: approve
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["affidavit.dev/approved-by.argocd"] = "system:serviceaccount:argocd:argocd-server"
          return obj
      - name: deny
        action.lua: |
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["affidavit.dev/denied-by"] = "system:serviceaccount:argocd:argocd-server"
          return obj
