//! A Service's `healthChecks`: CEL expressions that judge the objects of a kind.

use std::collections::HashMap;
use std::thread;

use cel::common::ast::{EntryExpr, Expr, IdedExpr};
use cel::{Context, ExecutionError};
use serde_json::Value;

use super::conditions::Health;
use super::{Object, ObjectId, health};
use crate::api::{HealthCheck, Problem, names};

const MAX_LENGTH: usize = 1024;
const MAX_DEPTH: u16 = 24;
/// The parser's own limit on depth does not cover a long chain of operators.
const PARSER_STACK: usize = 128 << 20;
/// Each `map` could double a value's size.
const MAX_LOOPS: usize = 4;

#[derive(Default)]
pub struct HealthChecks(Vec<Compiled>);

struct Compiled {
    group: String,
    kind: String,
    /// By field name, in the order to try them.
    expressions: Vec<(&'static str, IdedExpr)>,
}

impl HealthChecks {
    /// `place` is the Service's.
    pub fn compile(place: &str, checks: &[HealthCheck]) -> Result<Self, Problem> {
        let mut all = Self::default();
        for (number, check) in checks.iter().enumerate() {
            let place = format!("{place}.healthChecks.{number}");
            if all.covers(&ObjectId::new(&check.api_version, &check.kind, "", "")) {
                return Err(Problem::new(place, format!("{} has a check already; keep one", check.kind)));
            }
            let written = [
                ("inProgress", check.in_progress.as_ref()),
                ("failed", check.failed.as_ref()),
                ("current", Some(&check.current)),
            ];
            let mut expressions = Vec::new();
            for (field, text) in written.into_iter().filter_map(|(field, text)| Some((field, text?))) {
                expressions.push((field, parse(text).map_err(|why| Problem::new(format!("{place}.{field}"), why))?));
            }
            let group = names::api_group(&check.api_version).to_owned();
            all.0.push(Compiled { group, kind: check.kind.clone(), expressions });
        }
        Ok(all)
    }

    fn find(&self, id: &ObjectId) -> Option<&Compiled> {
        self.0.iter().find(|check| id.is(&check.group, &check.kind))
    }

    pub fn covers(&self, id: &ObjectId) -> bool {
        self.find(id).is_some()
    }

    /// By the kind's check, or else as Reins judges that kind.
    pub fn judge(&self, object: &Object) -> Health {
        let Some(check) = self.find(&object.id()) else { return health::judge(object) };
        if let Some(health) = health::before_status(object) {
            return health;
        }
        let mut context = Context::default();
        context.add_variable_from_value("status", to_cel(&Value::Object(Default::default())));
        for (name, value) in object.0.as_object().into_iter().flatten() {
            context.add_variable_from_value(name, to_cel(value));
        }
        let mut waits_for = "current is false".to_owned();
        for (field, expression) in &check.expressions {
            match (context.resolve(expression), *field) {
                (Ok(cel::Value::Bool(false)), _) => {}
                (Ok(cel::Value::Bool(true)), "current") => return Health::Steady,
                (Ok(cel::Value::Bool(true)), "failed") => return Health::Failed("healthChecks: failed is true".into()),
                (Ok(cel::Value::Bool(true)), _) => {
                    return Health::Progressing("healthChecks: inProgress is true".into());
                }
                // Its controller may be yet to write the field.
                (Err(ExecutionError::NoSuchKey(key)), _) => {
                    waits_for = format!("{field} reads {key}, which is not set")
                }
                // The evaluator's own message would quote values, which may be a Secret's.
                _ => {
                    let remedy = "check the names and types in the Service's expression";
                    return Health::Failed(format!("healthChecks: {field} gives neither true nor false; {remedy}"));
                }
            }
        }
        Health::Progressing(format!("healthChecks: {waits_for}"))
    }
}

fn parse(text: &str) -> Result<IdedExpr, String> {
    if text.len() > MAX_LENGTH {
        return Err(format!("it is longer than {MAX_LENGTH} bytes; shorten it"));
    }
    let read = || {
        let parser = cel::parser::Parser::new().max_recursion_depth(MAX_DEPTH).enable_optional_syntax(true);
        parser.parse(text).map_err(|errors| errors.errors.into_iter().next().map(|error| error.msg).unwrap_or_default())
    };
    let parsed = thread::scope(|scope| {
        thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, read).ok()?.join().ok()
    });
    let expression = parsed.unwrap_or_else(|| Err("it cannot be read".to_owned())).map_err(|why| {
        format!(
            "it is no CEL expression: {}; write one such as status.phase == 'Ready'",
            crate::api::shorten(&why, 200)
        )
    })?;
    check_cost(&expression, None, 0, &mut 0)?;
    Ok(expression)
}

/// The evaluator has no limits of its own. `item` is the variable of the loop that `expression` is in.
fn check_cost(expression: &IdedExpr, item: Option<&str>, depth: u16, loops: &mut usize) -> Result<(), String> {
    let parts: Vec<&IdedExpr> = match &expression.expr {
        _ if depth > MAX_DEPTH => return Err(format!("it is nested more than {MAX_DEPTH} deep; simplify it")),
        Expr::Ident(_) | Expr::Literal(_) => Vec::new(),
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => Vec::from_iter(map.entries.iter().flat_map(|entry| match &entry.expr {
            EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
            EntryExpr::StructField(field) => vec![&field.value],
        })),
        Expr::Comprehension(each) => {
            *loops += 1;
            if *loops > MAX_LOOPS {
                return Err(format!("it has more than {MAX_LOOPS} loops; simplify it"));
            }
            if item.is_some_and(|item| root(&each.iter_range) != Some(item)) {
                return Err("a loop in a loop may only go over a field of the outer one's item; simplify it".to_owned());
            }
            check_cost(&each.loop_step, Some(&each.iter_var), depth + 1, loops)?;
            vec![&each.iter_range]
        }
        Expr::Struct(_) | Expr::Unspecified => return Err("it builds a message; compare fields instead".to_owned()),
    };
    parts.into_iter().try_for_each(|part| check_cost(part, item, depth + 1, loops))
}

fn root(expression: &IdedExpr) -> Option<&str> {
    match &expression.expr {
        Expr::Ident(name) => Some(name),
        Expr::Select(select) => root(&select.operand),
        Expr::Comprehension(each) => root(&each.iter_range),
        _ => None,
    }
}

/// The crate's own conversion makes positive integers unsigned, which Kubernetes does not.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Vec::from_iter(items.iter().map(to_cel)).into(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::yaml;

    fn compile(fields: &str) -> Result<HealthChecks, Problem> {
        let check =
            crate::api::decode("", &yaml(&format!("{{apiVersion: example.com/v1, kind: Db, {fields}}}"))).unwrap();
        HealthChecks::compile("services.web", &[check])
    }

    fn judge(fields: &str, status: &str) -> Health {
        let object = format!("{{apiVersion: example.com/v2, kind: Db, metadata: {{generation: 2}}, {status}}}");
        compile(fields).unwrap().judge(&Object::from_yaml(&object))
    }

    #[test]
    fn the_first_true_of_in_progress_failed_and_current_decides() {
        let check = "inProgress: has(status.busy), failed: status.errors > 0, current: status.ready - 1 == 1";
        assert_eq!(judge(check, "status: {errors: 0, ready: 2}"), Health::Steady);
        assert_eq!(judge(check, "status: {ready: 2}"), Health::Steady);
        assert!(matches!(judge(check, "status: {errors: 1, ready: 2}"), Health::Failed(_)));
        for status in
            ["", "status: {busy: 1, errors: 1}", "status: {ready: 1}", "status: {observedGeneration: 1, ready: 2}"]
        {
            assert!(matches!(judge(check, status), Health::Progressing(_)), "{status}");
        }
    }

    #[test]
    fn conditions_can_be_searched_and_a_wrong_type_fails() {
        let check =
            r#"current: "status.parents.all(p, p.conditions.filter(c, c.type == 'Up').all(c, c.status == 'True'))""#;
        assert_eq!(judge(check, "status: {parents: [{conditions: [{type: Up, status: 'True'}]}]}"), Health::Steady);
        assert_eq!(judge(&format!("current: 0{} == 22", "+1".repeat(22)), ""), Health::Steady);
        assert!(matches!(judge("current: status.phase", "status: {phase: Ready}"), Health::Failed(_)));
    }

    #[test]
    fn a_mistake_or_a_costly_expression_is_refused_by_its_field() {
        for (text, words) in [
            ("status.a ==".to_owned(), "no CEL expression"),
            ("A{b: 1}".to_owned(), "builds a message"),
            ("spec.all(a, spec.all(b, true))".to_owned(), "loop in a loop"),
            (format!("spec{}", ".map(a, a + a)".repeat(5)), "more than 4 loops"),
            ("(".repeat(500), "no CEL expression"),
            (format!("1{}", "+1".repeat(400)), "nested"),
            ("a".repeat(1025), "longer than"),
        ] {
            let problem = compile(&format!("current: '{text}'")).err().unwrap().to_string();
            assert!(problem.contains("services.web.healthChecks.0.current") && problem.contains(words), "{problem}");
        }
    }
}
