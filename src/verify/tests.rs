use super::onset::RECENT;
use super::rank::Pair;
use super::*;

const NAN: f64 = f64::NAN;

fn metric(fields: &str) -> Metric {
    crate::api::decode("", &crate::plan::testing::yaml(&format!("{{name: m, query: q, {fields}}}"))).unwrap()
}

/// Takes samples until the verdict is certain.
pub fn run(metric: &Metric, rules: Rules, samples: impl IntoIterator<Item = Sample>) -> Tally {
    let mut tally = Tally::default();
    for sample in samples {
        tally.add(metric, rules, &sample);
        if tally.failure().is_some() || tally.has_passed(metric, rules) {
            return tally;
        }
    }
    panic!("no verdict: {tally:?}")
}

fn values(new: &[f64]) -> Sample {
    Sample::Values { new: new.to_vec(), old: Vec::new() }
}

pub fn pair((new, old): Pair) -> Sample {
    Sample::Values { new: vec![new], old: vec![old] }
}

fn once(fields: &str, new: &[f64]) -> MetricStatus {
    run(&metric(fields), Rules { samples: 1, failure_limit: 0 }, [values(new)]).status
}

fn compared(fields: &str, sample: impl Fn(u32) -> Pair) -> MetricStatus {
    run(&metric(fields), Rules { samples: 30, failure_limit: 0 }, (0..70).map(sample).map(pair)).status
}

#[test]
fn every_series_must_meet_the_thresholds_and_the_worst_is_shown() {
    let band = "failAbove: 10, warnAbove: 8, warnBelow: 2, failBelow: 1";
    for (fields, series, verdict, value, message) in [
        (band, &[5.0, 8.0, 2.0][..], Verdict::Pass, "8", ""),
        (band, &[5.0, 10.0], Verdict::Warn, "10", "10 is over warnAbove 8"),
        (band, &[1.0, 5.0], Verdict::Warn, "1", "1 is under warnBelow 2"),
        (band, &[9.0, 0.123456], Verdict::Fail, "0.1235", "0.1235 is under failBelow 1"),
        (band, &[10.000001], Verdict::Fail, "10", "10.000001 is over failAbove 10"),
        (band, &[1e300], Verdict::Fail, "1.000e300", "1.000e300 is over failAbove 10"),
        ("failBelow: 0.9", &[1.0, 0.95], Verdict::Pass, "0.95", ""),
    ] {
        let status = once(fields, series);
        assert_eq!((status.verdict, &*status.value, &*status.message), (verdict, value, message));
    }
}

#[test]
fn nothing_and_nan_pass_only_if_allowed_and_infinity_never() {
    for (series, words, allowed) in [
        (&[][..], "no data", Verdict::Pass),
        (&[1.0, NAN], "NaN", Verdict::Pass),
        (&[f64::INFINITY], "infinity", Verdict::Fail),
        (&[NAN, -1.0], "under failBelow", Verdict::Fail),
    ] {
        let status = once("failBelow: 0", series);
        assert!(status.verdict == Verdict::Fail && status.message.contains(words), "{status:?}");
        assert_eq!(once("failBelow: 0, onNoData: Pass", series).verdict, allowed);
    }
}

#[test]
fn it_ends_as_soon_as_the_failure_limit_decides() {
    let (metric, rules) = (metric("failAbove: 0, onNoData: Pass"), Rules { samples: 6, failure_limit: 2 });
    for (series, verdict, taken) in [
        ([0, 0, 0, 0, 1, 1], Verdict::Pass, 4),
        ([1, 0, 1, 0, 0, 0], Verdict::Warn, 6),
        ([1, 0, 1, 1, 0, 0], Verdict::Fail, 4),
    ] {
        let status = run(&metric, rules, series.map(|value| values(&[value.into()]))).status;
        assert_eq!((status.verdict, status.samples), (verdict, taken));
    }
    let silent = run(&metric, rules, (0..6).map(|_| Sample::Unreachable("refused".into())));
    assert_eq!(silent.failure(), Some((Reason::Connectivity, "m failed at sample 3: refused".into())));
}

#[test]
fn errors_in_half_the_samples_fail_against_old_pods_that_have_none() {
    let patterns: [fn(u32) -> bool; 3] = [|at| at % 2 == 0, |at| at < 15, |at| at >= 15];
    for is_positive in patterns {
        let status = compared("compare: HigherIsWorse", |at| (f64::from(u8::from(is_positive(at))), 0.0));
        assert_eq!(status.verdict, Verdict::Fail);
    }
    assert_eq!(compared("compare: HigherIsWorse", |_| (0.0, 0.0)).verdict, Verdict::Pass);
    let blip = compared("compare: HigherIsWorse", |at| (f64::from(u8::from((8..12).contains(&at))), 0.0));
    assert!(blip.verdict == Verdict::Warn && blip.message.contains("may be chance"), "{blip:?}");
}

#[test]
fn rounding_errors_are_not_taken_for_noise() {
    let quantile = |at: u32| 0.09 + f64::from(at % 3) * 2e-17;
    let status = compared("compare: HigherIsWorse", |at| (if at < 15 { 0.09 } else { 0.5 }, quantile(at)));
    assert_eq!(status.verdict, Verdict::Fail);
}

#[test]
fn a_severe_fault_that_sets_in_late_fails() {
    let old = |at: u32| 100.0 + f64::from(at % 5);
    for (fields, bad) in [("compare: HigherIsWorse", 10_000.0), ("compare: LowerIsWorse", 1.0)] {
        for onset in 20..30 {
            let status = compared(fields, |at| (if at < onset { old(at) } else { bad }, old(at)));
            assert_eq!((status.verdict, status.samples), (Verdict::Fail, (onset + LASTING).max(30)), "{onset}");
        }
    }
}

#[test]
fn a_blip_at_the_end_is_waited_out_and_missing_data_does_not_hold_the_step() {
    let blip = compared("compare: HigherIsWorse", |at| (f64::from(u8::from((28..33).contains(&at))), 0.0));
    assert_eq!((blip.verdict, blip.samples), (Verdict::Warn, 33 + 3));
    let value = |at: u32| if at < 30 { f64::from(u8::from(at == 29)) } else { NAN };
    let silent = compared("compare: HigherIsWorse, onNoData: Pass", |at| (value(at), 0.0));
    assert_eq!((silent.verdict, silent.samples), (Verdict::Warn, 30 + RECENT as u32));
}

#[test]
fn an_outage_that_leaves_too_few_samples_has_the_class_connectivity() {
    let rules = Rules { samples: 30, failure_limit: 3 };
    let tally = run(&metric("compare: HigherIsWorse"), rules, [Sample::Unreachable("refused".into())]);
    assert_eq!(tally.failure().unwrap().0, Reason::Connectivity);
}

#[test]
fn pods_that_are_worse_in_every_sample_fail_however_smoothly_they_drift() {
    let drifting = |at: u32| (200.0 + f64::from(at), 100.0 - f64::from(at));
    assert_eq!(compared("compare: HigherIsWorse", drifting).verdict, Verdict::Fail);
    assert_eq!(compared("compare: LowerIsWorse", drifting).verdict, Verdict::Pass);
    assert_eq!(compared("compare: LowerIsWorse", |at| (drifting(at).1, drifting(at).0)).verdict, Verdict::Fail);
}

#[test]
fn a_difference_under_a_tenth_passes_however_sure_it_is() {
    let by = |factor: f64| move |at: u32| (factor * (100.0 + f64::from(at % 2)), 100.0 + f64::from(at % 2));
    assert_eq!(compared("compare: HigherIsWorse", by(1.09)).verdict, Verdict::Pass);
    let status = compared("compare: HigherIsWorse", by(1.11));
    assert!(status.verdict == Verdict::Fail && status.samples < 30, "{status:?}");
}

#[test]
fn too_few_samples_never_pass_a_comparison() {
    let status = compared("compare: HigherIsWorse, onNoData: Pass", |at| (1.0, if at == 3 { NAN } else { 1.0 }));
    assert!(status.verdict == Verdict::Fail && status.message.starts_with("only 3 of 4 samples"), "{status:?}");
    assert!(compared("compare: HigherIsWorse", |_| (1.0, NAN)).message.starts_with("for the old pods"));
}

#[test]
fn a_late_fault_fails_though_it_is_not_twice_the_old_pods_worst_in_every_last_sample() {
    let old = |at: u32| 100.0 + f64::from(at % 5);
    for onset in 20..30 {
        let fails = |name: &str, direction: &str, sample: &dyn Fn(u32, bool) -> Pair| {
            let status = compared(&format!("compare: {direction}"), |at| sample(at, at >= onset));
            assert!(status.verdict == Verdict::Fail && status.samples > onset, "{name} from {onset}: {status:?}");
        };
        let new = |at, is_bad, bad| if is_bad { bad } else { old(at) };
        fails("quiet metric", "HigherIsWorse", &|at, is_bad| (new(at, is_bad, 160.0), old(at)));
        fails("success rate", "LowerIsWorse", &|_, is_bad| (if is_bad { 0.7 } else { 1.0 }, 1.0));
        fails("flapping", "HigherIsWorse", &|at, is_bad| (new(at, is_bad && (at - onset) % 3 != 2, 900.0), old(at)));
        fails("old spike", "HigherIsWorse", &|at, is_bad| (new(at, is_bad, 900.0), new(at, at == 4, 5000.0)));
        fails("earlier outage of both", "HigherIsWorse", &|at, is_bad| {
            let is_down = (2..8).contains(&at);
            (if is_down { 5000.0 } else { new(at, is_bad, 900.0) }, new(at, is_down, 5000.0))
        });
    }
}

/// Goes on past the 30 planned samples, as long as nothing fails. The state is stored and opened now and then.
fn watch(tally: &mut Tally, count: u32, sample: impl Fn(u32) -> Pair) -> bool {
    let (metric, rules) = (metric("compare: HigherIsWorse"), Rules { samples: 30, failure_limit: 0 });
    for _ in 0..count {
        tally.add(&metric, rules, &pair(sample(tally.status.samples)));
        if tally.status.samples.is_multiple_of(7) {
            *tally = crate::api::decode("", &crate::api::encode(tally)).unwrap();
        }
        if tally.failure().is_some() {
            break;
        }
    }
    tally.has_passed(&metric, rules)
}

#[test]
fn a_long_watch_keeps_a_bounded_state_and_still_catches_a_fault() {
    let old = |at: u32| 100.0 + f64::from(at % 5);
    let mut tally = Tally::default();
    assert!(!watch(&mut tally, 29, |at| (old(at), old(at))));
    for count in [1, 50, 3000] {
        assert!(watch(&mut tally, count, |at| (old(at), old(at))));
    }
    assert_eq!(crate::api::encode(&tally)["pairs"].as_array().unwrap().len(), MAX_COMPARED as usize);
    assert_eq!((tally.status.verdict, tally.status.samples), (Verdict::Pass, 3080));

    // It may not end during a blip, and may after it.
    assert!(!watch(&mut tally, 5, |at| (900.0, old(at))) && tally.failure().is_none());
    assert!(watch(&mut tally, 200, |at| (old(at), old(at))));
    // Neither does an outage of both versions fail it.
    assert!(watch(&mut tally, 40, |at| (14.0 * old(at), 10.0 * old(at))));
    assert!(watch(&mut tally, 200, |at| (old(at), old(at))));

    for (factor, within) in [(9.0, 14), (1.15, MAX_COMPARED)] {
        let mut tally = tally.clone();
        watch(&mut tally, within, |at| (factor * old(at), old(at)));
        assert_eq!(tally.status.verdict, Verdict::Fail, "{factor}");
    }
}

#[test]
fn the_size_of_one_rare_error_is_remembered_after_its_sample_is_forgotten() {
    let mut tally = Tally::default();
    assert!(watch(&mut tally, 500, |at| (f64::from(u8::from(at == 40)), 0.0)));
    assert!(!watch(&mut tally, 16, |_| (1.0, 0.0)) && tally.failure().is_none());
    watch(&mut tally, 14, |_| (50.0, 0.0));
    assert_eq!(tally.status.verdict, Verdict::Fail);
}

#[test]
fn thresholds_and_the_failure_limit_hold_past_the_planned_samples() {
    let (metric, rules) = (metric("failAbove: 0, onNoData: Pass"), Rules { samples: 3, failure_limit: 1 });
    let mut tally = Tally::default();
    for at in 1..=500 {
        tally.add(&metric, rules, &values(&[f64::from(u8::from(at == 100))]));
        assert_eq!(tally.has_passed(&metric, rules), at >= 2);
    }
    tally.add(&metric, rules, &Sample::of(Some(Err(Miss::Failed("no number".into()))), None));
    assert_eq!(tally.failure(), Some((Reason::Verification, "m failed at sample 501: no number".into())));
}

proptest::proptest! {
    #[test]
    fn no_values_make_equal_versions_fail_or_a_state_that_cannot_be_stored(
        series in proptest::collection::vec(proptest::prop_oneof![proptest::num::f64::NORMAL, proptest::num::f64::ZERO], 40),
    ) {
        let value = |at: u32| series[at as usize % series.len()];
        proptest::prop_assert!(watch(&mut Tally::default(), 40, |at| (value(at).abs(), value(at).abs())));
        watch(&mut Tally::default(), 40, |at| (value(at), value(at + 1)));
    }
}
