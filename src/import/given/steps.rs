//! The inputs of steps.

use super::{Naming, Reader, flat};
use crate::import::document::Field;
use crate::import::{approval, names, paths, script, values};

/// By Harness's kind of step and field, the end of the input's name. An empty kind is any.
const STEP_FIELDS: [(&str, &str, &str); 26] = [
    ("", "timeout", "timeout"),
    ("K8sCanaryDeploy", "spec.instanceSelection.spec.count", "canaryDeploy.count"),
    ("K8sCanaryDeploy", "spec.instanceSelection.spec.percentage", "canaryDeploy.percentage"),
    ("K8sScale", "spec.instanceSelection.spec.count", "scale.count"),
    ("K8sScale", "spec.instanceSelection.spec.percentage", "scale.percentage"),
    ("K8sScale", "spec.workload", "scale.workload"),
    ("K8sPatch", "spec.workload", "patch.workload"),
    ("K8sApply", "spec.filePaths", "apply.paths.0"),
    ("K8sDelete", "spec.deleteResources.spec.resourceNames", "delete.resources.0"),
    ("K8sDelete", "spec.deleteResources.spec.manifestPaths", "delete.paths.0"),
    ("K8sRollout", "spec.resources.spec.resourceNames", "restart.workload"),
    ("Wait", "spec.duration", "wait.duration"),
    ("Verify", "spec.spec.duration", "verify.duration"),
    ("Http", "spec.url", "http.url"),
    ("Http", "spec.method", "http.method"),
    ("Http", "spec.requestBody", "http.body"),
    ("Http", "spec.assertion", "http.assertion"),
    ("Email", "spec.to", "email.to.0"),
    ("Email", "spec.cc", "email.cc.0"),
    ("Email", "spec.subject", "email.subject"),
    ("Email", "spec.body", "email.body"),
    ("Run", "spec.image", "script.image"),
    ("Container", "spec.image", "script.image"),
    ("HarnessApproval", "spec.approvalMessage", "approval.message"),
    ("HarnessApproval", "spec.approvers.minimumCount", "approval.minimumCount"),
    ("HarnessApproval", "spec.approvers.userGroups", "approval.approvers.groups.0"),
];

impl Reader<'_, '_, '_> {
    pub(super) fn steps(&mut self, prefix: &str, groups: &[String], list: &Field) {
        for node in flat(list).iter().map(|item| item.first(&["step", "stepGroup"])) {
            let (identifier, is_group) = (values::identifier(&node), node.key() == "stepGroup");
            let (name, inner) = (names::step(groups, &identifier), node.get("template.templateInputs"));
            let within = [groups, &[identifier]].concat();
            self.version(&format!("{prefix}{name}."), &node);
            match (inner.is_empty(), is_group) {
                (true, true) => {
                    self.group_variables(prefix, &node);
                    self.steps(prefix, &within, &node.get("steps"));
                }
                (true, false) => self.step(&format!("{prefix}{name}."), &node),
                _ if self.is_for_run => self.template_steps(prefix, &within, &inner, is_group),
                _ => self.template_steps(&format!("{prefix}{name}.template.inputs.steps."), &[], &inner, is_group),
            }
        }
    }

    fn group_variables(&mut self, prefix: &str, group: &Field) {
        let stage = prefix.strip_suffix("steps.").or(prefix.strip_suffix("rollbackSteps."));
        let Some((stage, groups)) = stage.zip(paths::groups_around(group)) else { return };
        for (name, field) in self.variables(&group.get("variables")) {
            self.fill(format!("{stage}variables.{}", names::of_group(&groups, &name)), &field, str::to_owned);
        }
    }

    pub(super) fn template_steps(&mut self, prefix: &str, groups: &[String], sparse: &Field, is_group: bool) {
        match is_group {
            true => self.steps(prefix, groups, &sparse.get("steps")),
            false => self.step(&format!("{prefix}{}.", names::step(groups, paths::ONLY_STEP)), sparse),
        }
    }

    fn step(&mut self, prefix: &str, node: &Field) {
        let kind = node.get("type").peek();
        for (_, field, key) in STEP_FIELDS.iter().filter(|(own, ..)| own.is_empty() || *own == kind) {
            let naming: Naming = if key.ends_with("groups.0") { approval::group } else { str::to_owned };
            self.fill(format!("{prefix}{key}"), &node.get(field), naming);
        }
        if ["ShellScript", "Run", "Container"].contains(&kind) {
            let text = script::given(&node.first(&["spec.source.spec.script", "spec.command"]));
            self.fill_with(format!("{prefix}script.env.{}", script::TEXT), text);
        }
        let of_template = prefix.strip_suffix(&format!("steps.{}.", paths::ONLY_STEP));
        if let Some(prefix) =
            of_template.filter(|_| kind == "Http" && node.key() == "templateInputs" && !self.is_for_run)
        {
            for (name, field) in self.variables(&node.get("spec.inputVariables")) {
                self.fill(format!("{prefix}{name}"), &field, str::to_owned);
            }
        }
        self.condition(prefix, node);
        let (list, key, naming): (_, _, Naming) = match kind {
            "Http" => (node.get("spec.headers"), "http.headers", str::to_owned),
            "HarnessApproval" => (node.get("spec.approverInputs"), "approval.inputs", str::to_owned),
            "ShellScript" | "Run" | "Container" | "Command" => {
                (node.first(&["spec.environmentVariables", "spec.envVariables"]), "script.env", names::variable)
            }
            _ => return,
        };
        for (name, field) in self.variables(&list) {
            self.fill(format!("{prefix}{key}.{}", naming(&name)), &field, str::to_owned);
        }
    }
}
