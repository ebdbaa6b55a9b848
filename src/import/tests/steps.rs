//! Steps that become something of another shape.

use super::*;

fn step_of(imported: &Imported, position: usize) -> &Value {
    &imported.stage()["steps"][position]
}

#[test]
fn an_approval_by_all_users_leaves_it_to_rbac_and_a_named_group_stays_listed() {
    let with = |groups: Value| {
        with_steps(json!([typed("HarnessApproval", json!({"approvers": {"userGroups": groups, "minimumCount": 2}}))]))
    };
    let open = with(json!(["account._account_all_users", "sre"]));
    open.assert_whole();
    assert_eq!(step_of(&open, 0)["approval"], json!({"minimumCount": 2}));
    with(json!(["sre"])).assert_lists("sre must now be a Kubernetes group");
}

#[test]
fn a_loop_over_a_group_repeats_it_whole() {
    let source = |text: &str| json!({"source": {"spec": {"script": text}}});
    let first = typed(
        "Http",
        json!({"url": "https://a.example/<+repeat.item>", "outputVariables": [{"name": "x", "value": "1"}]}),
    );
    let second = typed("ShellScript", source("echo <+steps.Http.output.outputVariables.x> <+strategy.iterations>"));
    let imported =
        with_steps(json!([group("g", "strategy: {repeat: {items: [a, b], maxConcurrency: 1}}", &[first, second])]));
    imported.assert_whole();
    let expected = json!({"name": "g", "matrix": {"axes": {"item": ["a", "b"]}}, "maxConcurrency": 1, "template": {"name": "p-s-g"}});
    assert_eq!(*step_of(&imported, 0), expected);
    let inner = &imported.spec("Template", "p-s-g")["versions"][0]["steps"][1];
    assert_eq!(inner["name"], "ShellScript");
    assert_eq!(
        Vec::from_iter(inner["script"]["env"].as_object().unwrap().values()),
        ["<+steps.Http.output.x>", "<+2>"]
    );
}

#[test]
fn a_script_that_is_an_input_stays_one_and_what_is_given_for_it_is_checked() {
    let template =
        "template: {identifier: t, type: Step, spec: {type: ShellScript, spec: {source: {spec: {script: <+input>}}}}}";
    let given = |text: &str| {
        let inputs = json!({"type": "ShellScript", "spec": {"source": {"spec": {"script": text}}}});
        let step = json!({"step": {"identifier": "a", "template": {"templateRef": "t", "templateInputs": inputs}}});
        let stage = json!({"stage": {"identifier": "s", "type": "Custom", "spec": {"execution": {"steps": [step]}}}});
        run(&format!("{template}\n---\n{}", json!({"pipeline": {"identifier": "p", "stages": [stage]}})))
    };
    let imported = given("echo 'a'\necho b");
    imported.assert_whole();
    assert_eq!(
        step_of(&imported, 0)["template"]["inputs"],
        json!({"steps.step.script.env.SCRIPT": "echo 'a'\necho b"})
    );
    given("aws s3 ls").assert_lists("it runs aws");
    given("echo <+pipeline.name>").assert_lists("a value could become code");
}

#[test]
fn a_terraform_plan_and_its_apply_become_the_plugin() {
    let plan = yaml(
        r#"{provisionerIdentifier: db, configuration: {command: Destroy, workspace: eu,
        configFiles: {store: {type: Github, spec: {connectorRef: code, repoName: infra, branch: main, folderPath: db}}},
        varFiles: [{varFile: {type: Inline, spec: {content: "size = \"<+env.name>\"\nnodes=3"}}}, {varFile: {spec: {content: "a = [1]"}}}]}}"#,
    );
    let destroy = yaml("{provisionerIdentifier: db, configuration: {type: InheritFromPlan}}");
    let imported = with_steps(json!([typed("TerraformPlan", plan.clone()), typed("TerraformDestroy", destroy)]));
    let inputs = json!({
        "repository": "https://git.invalid/infra", "ref": "main", "connector": "code", "folder": "db", "workspace": "eu",
        "env": "TF_VAR_size=<+env.name>\nTF_VAR_nodes=3\n", "destroy": "true",
    });
    let template = json!({"name": "opentofu", "kind": "ClusterTemplate", "version": "^1", "inputs": inputs});
    assert_eq!(imported.stage()["steps"], json!([{"name": "TerraformDestroy", "template": template}]));
    imported.assert_lists("give the module a remote backend");
    imported.assert_lists("name it in the input varFile");
    with_steps(json!([typed("TerraformPlan", plan)])).assert_lists("Reins plans only to apply");
}

#[test]
fn a_terraform_step_takes_the_plan_of_its_own_sort_and_leaves_the_approver_time() {
    let plan = |command: &str| {
        let store = format!("{{type: Github, spec: {{connectorRef: code, branch: main, folderPath: {command}}}}}");
        let configuration = format!("{{command: {command}, configFiles: {{store: {store}}}}}");
        step(
            command,
            &format!("type: TerraformPlan, spec: {{provisionerIdentifier: db, configuration: {configuration}}}"),
        )
    };
    let spec = "{provisionerIdentifier: db, configuration: {type: InheritFromPlan}}";
    let apply = step("a", &format!("type: TerraformApply, timeout: 5m, spec: {spec}"));
    for plans in [[plan("Apply"), plan("Destroy")], [plan("Destroy"), plan("Apply")]] {
        let imported = with_steps(json!([plans[0], plans[1], apply]));
        assert_eq!([&step_of(&imported, 0)["name"], &step_of(&imported, 1)["name"]], ["Destroy", "a"]);
        let inputs = &step_of(&imported, 1)["template"]["inputs"];
        assert_eq!([&inputs["folder"], &inputs["timeout"]], ["Apply", "5m"]);
        assert!(step_of(&imported, 1)["timeout"].is_null());
    }
    with_steps(json!([plan("Destroy"), apply])).assert_lists("its stage has no plan for it");
}

#[test]
fn gitops_steps_become_one_git_update() {
    let update = typed("GitOpsUpdateReleaseRepo", yaml("{variables: [{name: image.tag, value: <+input>}]}"));
    let sync = typed("GitOpsSync", yaml("{applicationsList: [{applicationName: web}]}"));
    let merged =
        with_steps(json!([update, typed("MergePR", json!({})), typed("GitOpsFetchLinkedApps", json!({})), sync]));
    assert!(step_of(&merged, 1).is_null() && !merged.listed().concat().contains("Ready"), "{:?}", merged.listed());
    let fields = &step_of(&merged, 0)["gitUpdate"];
    assert_eq!(fields["files"], json!([{"path": "<+serviceVariables.releasePath>", "set": {"image.tag": "<+input>"}}]));
    assert_eq!((&fields["pullRequest"], &fields["waitFor"][0]["name"]), (&Value::Null, &json!("web")));
    merged.assert_lists("turn on their automated sync");
    let open = with_steps(json!([update]));
    assert_eq!(
        [&step_of(&open, 0)["gitUpdate"]["pullRequest"], &step_of(&open, 0)["timeout"]],
        [&json!({}), &json!("1d")]
    );

    let manifest = "{identifier: m, type: ReleaseRepo, spec: {store: {type: Github, spec: {connectorRef: code, branch: main, paths: [a.json]}}}}";
    let project = run(&format!(
        "connector: {{identifier: code, type: Github, spec: {{url: 'https://git.example/config'}}}}\n---\n\
         service: {{identifier: web, gitOpsEnabled: true, serviceDefinition: {{spec: {{manifests: [{{manifest: {manifest}}}]}}}}}}"
    ));
    assert_eq!(project.spec("Service", "web")["variables"]["releasePath"], "a.json");
    assert_eq!(project.spec("Connector", "code")["allowPush"], true);
}

#[test]
fn helms_switch_for_a_failed_release_asks_for_nothing_more() {
    let mut deploy = typed("HelmDeploy", json!({"ignoreReleaseHistFailStatus": true}));
    deploy["contextType"] = "Pipeline".into();
    with_steps(json!([deploy])).assert_whole();
}

#[test]
fn an_email_step_stays_one() {
    let imported =
        with_steps(json!([typed("Email", json!({"to": "a@acme.example", "subject": "Out", "body": "<b>a</b>"}))]));
    let expected =
        json!({"connectorRef": {"name": "smtp"}, "to": ["a@acme.example"], "subject": "Out", "body": "<b>a</b>"});
    assert_eq!(step_of(&imported, 0)["email"], expected);
    assert_eq!(imported.notes.len(), 2, "{:?}", imported.listed());
    imported.assert_lists("take the HTML out");
}

#[test]
fn a_nested_runs_outputs_are_listed_only_if_something_reads_them() {
    let with = |value: &str| {
        let stage =
            "{stage: {identifier: s, type: Pipeline, spec: {pipeline: inner, outputs: [{name: tag, value: a}]}}}";
        run(&format!("pipeline: {{identifier: p, variables: [{{name: v, value: '{value}'}}], stages: [{stage}]}}"))
    };
    with("1").assert_whole();
    with("<+pipeline.stages.s.output.tag>").assert_lists("a nested run has no outputs");
}

#[test]
fn a_git_update_writes_the_variables_of_its_service_and_environment_too() {
    let manifest = "{identifier: m, type: ReleaseRepo, spec: {store: {type: Github, spec: {connectorRef: code, branch: main, paths: [a.json]}}}}";
    let pipeline = "pipeline: {identifier: p, stages: [{stage: {identifier: s, type: Deployment, spec: {\
        service: {serviceRef: web}, environment: {environmentRef: dev}, execution: {steps: [\
        {step: {type: GitOpsUpdateReleaseRepo, spec: {variables: [{name: size, value: 3}]}}}, {step: {type: MergePR}}]}}}}]}";
    let project = format!(
        "{pipeline}\n---\nservice: {{identifier: web, serviceDefinition: {{spec: {{manifests: [{{manifest: {manifest}}}], \
         variables: [{{name: image.tag, value: v1}}, {{name: size, value: 1}}]}}}}}}\n---\n\
         environment: {{identifier: dev, variables: [{{name: zone, value: eu}}]}}"
    );
    let imported = run(&project);
    let set =
        json!({"image.tag": "<+serviceVariables[\"image.tag\"]>", "size": 3, "zone": "<+serviceVariables[\"zone\"]>"});
    assert_eq!(step_of(&imported, 0)["gitUpdate"]["files"][0]["set"], set);
    assert!(!imported.listed().concat().contains("only these values"));
    run(pipeline).assert_lists("only these values are written");
}

#[test]
fn a_strategy_needs_no_errors_of_delegates() {
    let with = |errors: &str| {
        let strategies = format!("failureStrategies: [{{onFailure: {{errors: [{errors}], action: {{type: Abort}}}}}}]");
        let imported = with_steps(json!([step("a", &strategies)]));
        imported.assert_whole();
        imported.stage()["steps"][0]["failureStrategies"].clone()
    };
    assert_eq!(with("DelegateRestart"), Value::Null);
    assert_eq!(with("DelegateProvisioning, Timeout"), json!([{"errors": ["Timeout"], "action": "Abort"}]));
}

#[test]
fn a_route_to_a_canarys_service_gives_the_share() {
    let routes = yaml(
        "routes: [{route: {destinations: [{destination: {host: a-canary-svc, weight: 1}}, {destination: {host: a, weight: 3}}]}}]",
    );
    let imported = with_steps(json!([typed("K8sTrafficRouting", json!({"trafficRouting": routes}))]));
    assert_eq!(imported.stage()["steps"][0]["trafficShift"], json!({"percentage": 25}));
    imported.assert_lists("write the route");
}
