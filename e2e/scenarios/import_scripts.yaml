connector:
  identifier: code
  type: Git
  spec: {url: "ACCOUNT", connectionType: Account, auth: {type: Anonymous}}
---
pipeline:
  identifier: check
  variables: [{name: place, type: String, value: <+input>}]
  properties: {ci: {codebase: {connectorRef: code, repoName: shop.git, build: <+input>}}}
  stages:
  - stage:
      identifier: read
      type: CI
      variables: [{name: ZONE, type: String, value: eu}]
      spec:
        cloneCodebase: true
        runtime: {type: Cloud}
        execution:
          steps:
          - step:
              identifier: tools
              type: GitClone
              spec: {connectorRef: code, repoName: tools.git, build: {type: branch, spec: {branch: main}}}
          - step:
              identifier: look
              type: Run
              spec:
                connectorRef: hub
                image: busybox:1
                command: SEEN=$(cat VERSION)-$(cat tools/name)-$ZONE
                outputVariables: [{name: SEEN}]
  - stage:
      identifier: tell
      type: Custom
      variables: [{name: ticket, type: String, value: <+input>.executionInput()}]
      spec:
        environment: {environmentRef: <+pipeline.variables.place>}
        execution:
          steps:
          - step:
              identifier: call
              type: Http
              spec:
                url: SERVER/<+env.name>/<+stage.variables.ticket>/<+pipeline.stages.read.spec.execution.steps.look.output.outputVariables.SEEN>
  - stage: {identifier: more, type: Pipeline, spec: {pipeline: inner, inputSetReferences: [usual]}}
---
pipeline:
  identifier: inner
  variables: [{name: word, type: String, value: <+input>}]
  stages:
  - stage:
      identifier: tell
      type: Custom
      spec:
        execution:
          steps:
          - step: {identifier: call, type: Http, spec: {url: "SERVER/nested/<+pipeline.variables.word>"}}
---
inputSet:
  identifier: usual
  pipeline: {identifier: inner, variables: [{name: word, type: String, value: from-the-set}]}
