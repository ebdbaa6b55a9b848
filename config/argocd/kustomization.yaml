# Adds health checks to Argo CD's settings. List this folder under `components` where you install Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
- name: argocd-cm
  behavior: merge
  files:
  - resource.customizations.health.reins.dev_ChangeRecord=health.lua
  - resource.customizations.health.reins.dev_ClusterTemplate=health.lua
  - resource.customizations.health.reins.dev_Connector=health.lua
  - resource.customizations.health.reins.dev_Delegate=health.lua
  - resource.customizations.health.reins.dev_DeploymentRecord=health.lua
  - resource.customizations.health.reins.dev_Environment=health.lua
  - resource.customizations.health.reins.dev_Pipeline=health.lua
  - resource.customizations.health.reins.dev_PipelineRun=health.lua
  - resource.customizations.health.reins.dev_Release=health.lua
  - resource.customizations.health.reins.dev_RunAction=health.lua
  - resource.customizations.health.reins.dev_RunLog=health.lua
  - resource.customizations.health.reins.dev_Service=health.lua
  - resource.customizations.health.reins.dev_Template=health.lua
  - resource.customizations.health.reins.dev_Trigger=health.lua
