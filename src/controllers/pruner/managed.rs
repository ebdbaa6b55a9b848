//! Tells the objects that a GitOps tool has applied.

use crate::api::Metadata;

/// The marks of Flux, Argo CD and Helm, as labels or annotations. Argo CD's older default is the last.
const MARKS: [&str; 6] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "meta.helm.sh/release-name",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",
];

/// Whether a GitOps tool would create the object again, and so deploy again.
pub fn is_managed(object: &impl Metadata) -> bool {
    MARKS.iter().any(|mark| object.label(mark).or(object.annotation(mark)).is_some())
        || object.label("app.kubernetes.io/managed-by") == Some("Helm")
}
