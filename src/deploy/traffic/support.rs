//! Refuses a shift that the route, its CRD or its controller would not carry out, before the new version is up.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Problem, Reason, StepKind, names};
use crate::deploy::StepContext;
use crate::deploy::connection::DeployContext;
use crate::error::{Failure, Result, optional};
use crate::plan::{self, List, RoutePlan, Shift};
use crate::target::TargetReader;
use crate::workload::canary::{BASELINE, CANARY};
use crate::workload::route::{self, Obstacle, Twins, features, ingress};
use crate::workload::{Object, ObjectId, services};

type AllTwins = BTreeMap<String, Twins>;

/// One shift of a route as it is written.
struct Check<'a> {
    plan: &'a RoutePlan,
    route: &'a Object,
    twins: &'a AllTwins,
    step_path: &'a str,
    shift: &'a Shift,
}

/// The stage's shifts, each with its step's path.
fn shifts(cx: &StepContext) -> Result<Vec<(String, Shift)>> {
    cx.evaluate(|_, evaluator| {
        let all = cx.stage().steps.iter().filter_map(|step| match &step.kind {
            StepKind::TrafficShift(shift) => {
                Some((cx.stage().field_path(List::Steps, step), plan::foreseen_shift(evaluator, shift)))
            }
            _ => None,
        });
        Ok(all.filter(|(_, shift)| *shift != Shift::default()).collect())
    })
}

/// Those that a canary of the stage would get beside these Services.
fn canary_twins(cx: &StepContext, fronts: &BTreeSet<String>) -> AllTwins {
    let twins = |front: &String| {
        let name = |track| services::twin_id(&ObjectId::new("v1", "Service", "", front), track).name;
        (front.clone(), Twins { new: name(CANARY), baseline: plan::has_baseline(cx.stage()).then(|| name(BASELINE)) })
    };
    fronts.iter().map(twins).collect()
}

/// What the route's own text tells of the stage's shifts away from `fronts`.
pub fn check_room(cx: &StepContext, plan: &RoutePlan, route: &Object, fronts: &BTreeSet<String>) -> Result<()> {
    let twins = &canary_twins(cx, fronts);
    if plan::replaces(cx.stage()) && ingress::has_affinity(route) && !shifts(cx)?.is_empty() {
        let why =
            "its affinity keeps users with the stable pods, which replace would stop; remove canaryDeploy.replace";
        return Err(Problem::new(&plan.field_path, format!("{}: {why}", route.id())).into());
    }
    shifts(cx)?.iter().try_for_each(|(step_path, shift)| Check { plan, route, twins, step_path, shift }.text())
}

/// As [`check_room`], and what only the cluster tells.
pub async fn check_router(cx: &mut DeployContext, plan: &RoutePlan, route: &Object, twins: &AllTwins) -> Result<()> {
    for (step_path, shift) in &shifts(cx)? {
        Check { plan, route, twins, step_path, shift }.all(cx.target().await?).await?;
    }
    Ok(())
}

pub async fn check_canary_router(
    cx: &mut DeployContext,
    plan: &RoutePlan,
    route: &Object,
    fronts: &BTreeSet<String>,
) -> Result<()> {
    check_room(cx, plan, route, fronts)?;
    let twins = canary_twins(cx, fronts);
    check_router(cx, plan, route, &twins).await
}

/// For a stage whose first write is another step's, such as a migration. The route must be live, and it is not known
/// yet which of its Services will be split, so this checks only the controller.
pub async fn check_ahead(cx: &mut DeployContext) -> Result<()> {
    let kind = &cx.step().kind;
    let checks_itself =
        matches!(kind, StepKind::CanaryDeploy(_) | StepKind::BlueGreenDeploy(_) | StepKind::TrafficShift(_));
    let has_written = cx.has_saved || cx.stage_status().steps.iter().any(|step| step.wrote);
    if cx.attempt.list != List::Steps || !kind.needs_target() || kind.is_preview() || checks_itself || has_written {
        return Ok(());
    }
    let all = shifts(cx)?;
    let Some(plan) = &cx.route().ok().flatten().filter(|_| !all.is_empty()) else { return Ok(()) };
    let target = cx.target().await?;
    // This step may bring the CRD, the route or the right to read it.
    let Some(id) = optional(target.route_id(plan).await)? else { return Ok(()) };
    let Some(route) = &target.get_visible(&id).await?.map(|live| target.as_written(&live)) else { return Ok(()) };
    for (step_path, shift) in &all {
        let check = Check { plan, route, twins: &AllTwins::new(), step_path, shift };
        check.text()?;
        check.controller(target).await?;
    }
    Ok(())
}

/// For the step that makes the shift. Its values are known by now, and the cluster may have changed.
pub async fn check_shift(
    cx: &mut DeployContext,
    plan: &RoutePlan,
    route: &Object,
    twins: &AllTwins,
    shift: &Shift,
) -> Result<()> {
    if *shift == Shift::default() {
        return Ok(());
    }
    let step_path = &cx.field_path();
    shift.check_kind(step_path, plan.kind, twins.values().any(|own| own.baseline.is_some()))?;
    Check { plan, route, twins, step_path, shift }.all(cx.target().await?).await
}

impl Check<'_> {
    fn refuse<T>(&self, field: &str, why: impl std::fmt::Display) -> Result<T> {
        let field_path = if field.is_empty() {
            self.plan.field_path.clone()
        } else {
            format!("{}.trafficShift.{field}", self.step_path)
        };
        Err(Problem::new(field_path, format!("{}: {why}", self.route.id())).into())
    }

    /// For what the cluster does not tell.
    fn doubt(&self, field: &str, why: String) -> Result<()> {
        if self.plan.trusts_controller {
            return Ok(());
        }
        self.refuse(field, format!("{why}, or set traffic.trustController on the Service if you know that it works"))
    }

    fn text(&self) -> Result<()> {
        route::obstacle(self.route, self.twins, self.shift)
            .map_or(Ok(()), |Obstacle { field, why }| self.refuse(field, why))
    }

    /// The shift's field that not every router has, if it has one. All have weights and headers.
    fn extended_field(&self) -> Option<&'static str> {
        (self.shift.mirror > 0).then_some("mirror").or(self.shift.cookie.as_ref().map(|_| "cookie"))
    }

    fn shifted(&self, target: &TargetReader) -> Object {
        route::split(self.route, &target.owner(), self.twins, self.shift)
    }

    async fn controller(&self, target: &TargetReader) -> Result<()> {
        match self.extended_field() {
            _ if ingress::is_ingress(&self.route.id()) => self.ingress_class(target).await,
            Some(field) if route::has_gateway(&self.route.id()) => self.gateways(target, field).await,
            _ => Ok(()),
        }
    }

    async fn all(&self, target: &TargetReader) -> Result<()> {
        self.text()?;
        self.controller(target).await?;
        if let Some(canary) = ingress::canary(self.route, &target.owner(), self.twins, self.shift) {
            if let Some(rival) = self.neighbors(target, |other| ingress::is_rival(&canary, other)).await?.first() {
                let why = format!("{} is its canary already, and NGINX follows only one; delete that", rival.id());
                return self.refuse("", why);
            }
            self.dry_run(target, "", &canary).await?;
        }
        let Some(field) = self.extended_field() else { return Ok(()) };
        self.dry_run(target, field, &self.shifted(target)).await
    }

    /// The other routes of its kind in its namespace.
    async fn neighbors(&self, target: &TargetReader, is_wanted: impl Fn(&Object) -> bool) -> Result<Vec<Object>> {
        let all = target.find_custom(&self.route.id()).await?.into_iter().flatten();
        Ok(all.filter(|other| other.name() != self.route.name() && is_wanted(other)).collect())
    }

    /// A Gateway or a class, which a role in the target namespace cannot grant.
    async fn read(&self, target: &TargetReader, id: &ObjectId) -> Result<Option<Object>> {
        if self.plan.trusts_controller {
            return target.get_visible(id).await;
        }
        target.get(id).await.map_err(|failure: Failure| match failure.cause.reason {
            Reason::Authorization => failure.about(format!(
                "{}: checking its controller takes the ClusterRole reins-class-reader, bound cluster-wide",
                self.plan.field_path
            )),
            _ => failure,
        })
    }

    async fn ingress_class(&self, target: &TargetReader) -> Result<()> {
        let Some(name) = ingress::class_name(self.route) else {
            return self.doubt("", "nothing says which controller serves it; set its ingressClassName".to_owned());
        };
        let id = ObjectId::new(ingress::API_VERSION, "IngressClass", "", name);
        let class = if names::is_object_name(name) { self.read(target, &id).await? } else { None };
        match class.as_ref().map(|class| class.text("/spec/controller")) {
            Some(controller) if ingress::reads_annotations(controller) => Ok(()),
            Some(controller) => self.doubt(
                "",
                format!(
                    "the controller of {id} is {controller}, which is not known to read NGINX's canary annotations; \
                     use a class of k8s.io/ingress-nginx"
                ),
            ),
            None => self.doubt("", format!("{id} does not exist; correct its ingressClassName")),
        }
    }

    async fn gateway_class(&self, target: &TargetReader, parent: &ObjectId) -> Result<Option<Object>> {
        let is_gateway = parent.kind == "Gateway"
            && [&parent.namespace, &parent.name].into_iter().all(|name| names::is_object_name(name));
        let gateway = if is_gateway { self.read(target, parent).await? } else { None };
        let Some(name) = gateway.as_ref().map(|own| own.text("/spec/gatewayClassName")) else { return Ok(None) };
        self.read(target, &ObjectId::new(&parent.api_version, "GatewayClass", "", name)).await
    }

    async fn gateways(&self, target: &TargetReader, field: &str) -> Result<()> {
        let needed = features::needed(&self.shifted(target), self.shift);
        let (mut is_traefik, mut is_listed) = (features::is_reported_by(self.route, features::TRAEFIK), true);
        for parent in features::parents(self.route) {
            let class = self.gateway_class(target, &parent).await?.unwrap_or_default();
            is_traefik |= class.text("/spec/controllerName") == features::TRAEFIK;
            let supported = features::supported(&class);
            if supported.is_empty() {
                is_listed = false;
                self.doubt(field, format!("no GatewayClass lists what {parent} supports; remove {field}"))?;
            } else if let Some((field, feature)) = needed.iter().find(|(_, feature)| !supported.contains(feature)) {
                let why = format!("{} does not support {feature}; remove {field}, or use another gateway", class.id());
                return self.refuse(field, why);
            }
        }
        if is_traefik && !is_listed && self.shift.mirror > 0 {
            return self.refuse("mirror", "Traefik fails every request of a rule with a mirror; remove mirror");
        }
        if is_traefik && self.shift.cookie.is_some() { self.sole_use(target).await } else { Ok(()) }
    }

    /// Traefik may serve a Service with the filters of any rule that names it, and so set no cookie.
    async fn sole_use(&self, target: &TargetReader) -> Result<()> {
        let twins =
            BTreeSet::from_iter(self.twins.values().flat_map(|own| [Some(&own.new), own.baseline.as_ref()]).flatten());
        let shared = |route: &Object| {
            let is_other = route.name() != self.route.name();
            route::backends(route)
                .into_iter()
                .find(|name| twins.contains(name) || is_other && self.twins.contains_key(name))
        };
        let others = self.neighbors(target, |_| true).await?;
        let Some((name, user)) = others.iter().chain([self.route]).find_map(|own| Some((shared(own)?, own.id())))
        else {
            return Ok(());
        };
        let why = format!(
            "Traefik may set no cookie, because a rule of {user} that is not split leads to Service/{name}; \
             give that rule a Service of its own, or remove cookie"
        );
        self.refuse("cookie", why)
    }

    /// An older CRD lacks some fields, and an admission webhook may refuse or drop others.
    async fn dry_run(&self, target: &TargetReader, field: &str, wanted: &Object) -> Result<()> {
        let remedy = "upgrade its CRD if that lacks a field, or else have the cluster's admission rules allow it";
        match target.try_shift(wanted).await {
            Ok(stored) if route::holds(&stored, wanted) => Ok(()),
            Ok(_) => self.refuse(field, format!("the API server would drop or change a part of the shift; {remedy}")),
            Err(failure) => match failure.api_error() {
                // The stage has yet to create the namespace, or someone has just written. The shift checks again.
                Some(error) if error.is_not_found() || error.code == 409 => Ok(()),
                Some(error) if !failure.transient && failure.cause.reason != Reason::Authorization => {
                    self.refuse(field, format!("the API server refuses the shift: {}; {remedy}", error.message))
                }
                _ => Err(failure),
            },
        }
    }
}
