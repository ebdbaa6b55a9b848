//! What a `verify` step in the background makes of the end of the canary, or the color, that it began with.

use jiff::{SignedDuration, Timestamp};

use crate::api::{Metadata, Metric, Time};
use crate::deploy::{DeployContext, traffic};
use crate::error::Result;
use crate::plan;
use crate::target::Versions;
use crate::verify::{Rules, Sample, Tally};

/// How long new pods may go without data.
const WARM_UP: SignedDuration = SignedDuration::from_mins(5);

#[derive(Default)]
pub struct Subjects {
    pub versions: Versions,
    /// Whether the promotion has begun. From then on there is no old version.
    pub is_promoted: bool,
    /// Since when there has been no new pod.
    pub gone_since: Option<Timestamp>,
}

pub async fn subjects(cx: &mut DeployContext) -> Result<Subjects> {
    let history = cx.reader().await?.stored_history().await?;
    let is_promoted = match plan::follows_canary(cx.earlier_steps()) {
        true => cx.own_change(&history).is_some_and(|change| change.applied.is_some()),
        false => plan::staged_by(cx.earlier_steps()).is_some() && history.staged.is_none() && history.sides().is_some(),
    };
    if !is_promoted {
        return Ok(Subjects { versions: traffic::versions(cx).await?, ..Subjects::default() });
    }
    let (name, target) = (cx.release_name()?, cx.reader().await?);
    let Versions { new, .. } = match history.sides() {
        Some(sides) => target.color_versions(sides).await?,
        None => target.versions(&name, history.current().map(|current| &current.manifests), false).await?,
    };
    Ok(Subjects { versions: Versions { new, old: Vec::new() }, is_promoted, gone_since: None })
}

/// Once the old version is gone, only thresholds are left to judge by.
pub fn as_judged(metric: &Metric, is_alone: bool) -> Metric {
    Metric { compare: metric.compare.filter(|_| !is_alone), ..metric.clone() }
}

impl Subjects {
    /// Whether the sample says nothing, because the stage's own steps have removed or replaced the pods.
    pub fn excuses(&self, metric: &Metric, rules: Rules, tally: &Tally, sample: &Sample, now: Timestamp) -> bool {
        let are_fresh = self.versions.new.iter().any(|pod| now < Time::after(pod.created(), WARM_UP));
        match sample {
            // A canary's pods stop just before the promoted ones take their place.
            Sample::NoPods if self.is_promoted => {
                self.gone_since.is_some_and(|since| now < Time::after(since, WARM_UP))
            }
            // The engine removes a canary only once it has passed. The health watch tells if someone else has.
            Sample::NoPods => tally.has_passed(metric, rules),
            Sample::Values { new, .. } if self.is_promoted && metric.reads_pods() && are_fresh => {
                new.iter().all(|value| value.is_nan())
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::testing::typed;

    #[test]
    fn a_gap_is_excused_only_for_pods_that_the_stage_has_just_replaced_or_removed() {
        let metric: Metric = typed("{name: m, query: '<+verify.pods>', failAbove: 1}");
        let (rules, mut tally) = (Rules { samples: 1, failure_limit: 0 }, Tally::default());
        let excuses = |is_promoted, age: i64, tally: &Tally, sample: &Sample| {
            let new = vec![typed("{metadata: {creationTimestamp: '1970-01-01T00:00:00Z'}}")];
            let subjects = Subjects {
                versions: Versions { new, old: Vec::new() },
                is_promoted,
                gone_since: Some(Timestamp::UNIX_EPOCH),
            };
            subjects.excuses(&metric, rules, tally, sample, Timestamp::from_second(age).unwrap())
        };
        let of = |new: &[f64]| Sample::Values { new: new.to_vec(), old: Vec::new() };
        assert!(excuses(true, 10, &tally, &of(&[])) && excuses(true, 10, &tally, &of(&[f64::NAN])));
        assert!(!excuses(true, 10, &tally, &of(&[f64::NAN, 5.0])), "a bad value counts");
        assert!(!excuses(true, 300, &tally, &of(&[])) && !excuses(false, 10, &tally, &of(&[])));
        assert!(!excuses(true, 10, &tally, &Sample::Unreachable(String::new())));
        assert!(!excuses(false, 10, &tally, &Sample::NoPods));
        assert!(excuses(true, 10, &tally, &Sample::NoPods) && !excuses(true, 300, &tally, &Sample::NoPods));
        tally.add(&metric, rules, &of(&[0.0]));
        assert!(excuses(false, 10, &tally, &Sample::NoPods));
    }
}
