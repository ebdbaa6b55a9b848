//! How often `compare` is wrong. The tests hold the tables of `docs/reference/verification.md` to these figures.

use super::tests::pair;
use super::*;

const CORRELATION: f64 = 0.7;
/// How many intervals a rate's window spans.
const WINDOW: usize = 4;
/// A day, at the default interval.
const DAY: u32 = 2880;

/// Our own, so that no update of a crate changes the figures.
struct Noise(u64);

impl Noise {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((self.0 >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    fn poisson(&mut self, mean: f64) -> f64 {
        let mut time = 0.0;
        let events = std::iter::repeat_with(|| {
            time -= self.uniform().ln();
            time
        });
        events.take_while(|time| *time < mean).count() as f64
    }

    /// Log-normal factors, each correlated with the one before.
    fn drift(&mut self, count: usize, sigma: f64) -> Vec<f64> {
        let mut level = self.normal();
        Vec::from_iter((0..count).map(|_| {
            level = CORRELATION * level + (1.0 - CORRELATION.powi(2)).sqrt() * self.normal();
            (sigma * level).exp()
        }))
    }

    /// One version's samples, under this load in each interval.
    fn series(&mut self, model: Model, load: &[f64], is_new: bool) -> Vec<f64> {
        let mut latency = |sigma| {
            let own = self.drift(load.len(), sigma);
            Vec::from_iter(own.iter().zip(load).map(|(own, load)| own * load))
        };
        let (intervals, share) = match model {
            Latency => return latency(0.1).split_off(WINDOW - 1),
            NoisyLatency => return latency(0.5).split_off(WINDOW - 1),
            SpikyLatency => {
                let calm = latency(0.1).into_iter();
                (Vec::from_iter(calm.map(|calm| calm / if self.uniform() < 0.05 { self.uniform() } else { 1.0 })), 1.0)
            }
            Errors => (Vec::from_iter(load.iter().map(|load| self.poisson(5.0 * load))), 1.0),
            RareErrors => (Vec::from_iter(load.iter().map(|load| self.poisson(0.05 * load))), 1.0),
            SmallCanary => {
                let share = if is_new { 0.1 } else { 1.0 };
                (Vec::from_iter(load.iter().map(|load| self.poisson(5.0 * share * load))), share)
            }
        };
        Vec::from_iter(intervals.windows(WINDOW).map(|window| window.iter().sum::<f64>() / share))
    }
}

#[derive(Clone, Copy)]
enum Model {
    Latency,
    NoisyLatency,
    SpikyLatency,
    Errors,
    RareErrors,
    SmallCanary,
}
use Model::*;

#[derive(Clone, Copy)]
enum Fault {
    None,
    /// The canary is worse by this factor throughout.
    Steady(f64),
    /// It is so from one of the last 10 samples on.
    Late(f64),
    /// Both versions are so for 20 samples, from any one on. It reaches the canary one sample sooner.
    Shared(f64),
}

/// Whether the canary fails. The step plans `planned` samples, and is not asked to end before `length`.
fn fails(noise: &mut Noise, (model, fault): (Model, Fault), planned: u32, length: u32) -> bool {
    let metric = Metric { compare: Some(Compare::HigherIsWorse), ..Metric::default() };
    let rules = Rules { samples: planned, failure_limit: 0 };
    let load = noise.drift(length as usize + 2 * onset::RECENT + WINDOW, 0.1);
    let (end, chance) = (length as usize + WINDOW - 1, noise.uniform());
    let (factor, new, old) = match fault {
        Fault::None => (1.0, 0..0, 0..0),
        Fault::Steady(factor) => (factor, 0..load.len(), 0..0),
        Fault::Late(factor) => (factor, end - 1 - (chance * 10.0) as usize..load.len(), 0..0),
        Fault::Shared(factor) => {
            let start = (chance * end as f64) as usize;
            (factor, start..start + 20, start + 1..start + 21)
        }
    };
    let [new, old] = [(new, true), (old, false)].map(|(faulty, is_new)| {
        let load = load.iter().enumerate().map(|(at, load)| if faulty.contains(&at) { factor * load } else { *load });
        noise.series(model, &Vec::from_iter(load), is_new)
    });
    let mut tally = Tally::default();
    for sample in new.into_iter().zip(old).map(pair) {
        tally.add(&metric, rules, &sample);
        if tally.failure().is_some() || tally.status.samples >= length && tally.has_passed(&metric, rules) {
            return tally.failure().is_some();
        }
    }
    panic!("no verdict: {tally:?}")
}

/// The planned samples, the length of the watch, and the number of canaries.
const COLUMNS: [(u32, u32, usize); 4] = [(30, 30, 500), (60, 60, 500), (120, 120, 500), (60, DAY, 200)];

type Row = (&'static str, Model, Fault);

const FALSE_ALARMS: [Row; 8] = [
    ("Latency", Latency, Fault::None),
    ("Noisy latency", NoisyLatency, Fault::None),
    ("Latency with spikes", SpikyLatency, Fault::None),
    ("Errors", Errors, Fault::None),
    ("Rare errors", RareErrors, Fault::None),
    ("Errors of a small canary", SmallCanary, Fault::None),
    ("Latency, × 10 in both versions", Latency, Fault::Shared(10.0)),
    ("Rare errors, × 100 in both versions", RareErrors, Fault::Shared(100.0)),
];

const MISSES: [Row; 8] = [
    ("Latency, × 1.3 throughout", Latency, Fault::Steady(1.3)),
    ("Errors, × 2 throughout", Errors, Fault::Steady(2.0)),
    ("Latency, × 2 late", Latency, Fault::Late(2.0)),
    ("Noisy latency, × 10 late", NoisyLatency, Fault::Late(10.0)),
    ("Latency with spikes, × 5 late", SpikyLatency, Fault::Late(5.0)),
    ("Errors, × 10 late", Errors, Fault::Late(10.0)),
    ("Rare errors, × 100 late", RareErrors, Fault::Late(100.0)),
    ("Errors of a small canary, × 20 late", SmallCanary, Fault::Late(20.0)),
];

/// The percentage of wrong verdicts.
fn figure((_, model, fault): Row, (planned, length, trials): (u32, u32, usize)) -> String {
    let (is_bad, mut noise) = (matches!(fault, Fault::Steady(_) | Fault::Late(_)), Noise(1));
    let wrong = (0..trials).filter(|_| fails(&mut noise, (model, fault), planned, length) != is_bad).count();
    format!("{:.1}%", 100.0 * wrong as f64 / trials as f64)
}

/// Checks the first so many columns.
fn assert_documented(rows: &[Row], columns: usize) {
    let line = |row: &Row| {
        let figures = Vec::from_iter(COLUMNS[..columns].iter().map(|column| figure(*row, *column)));
        format!("| {} | {} |", row.0, figures.join(" | "))
    };
    let lines = Vec::from_iter(rows.iter().map(line));
    println!("{}", lines.join("\n"));
    let page = include_str!("../../docs/reference/verification.md");
    assert!(lines.iter().all(|line| page.contains(line)), "the page has other figures than those above");
}

#[test]
fn false_alarms_are_as_rare_as_documented() {
    assert_documented(&FALSE_ALARMS, 2);
}

#[test]
fn misses_are_as_rare_as_documented() {
    assert_documented(&MISSES, 2);
}

#[test]
fn false_alarms_in_a_day_of_latency_are_as_rare_as_documented() {
    assert_documented(&FALSE_ALARMS[..1], COLUMNS.len());
}

#[test]
#[ignore = "takes minutes"]
fn all_figures_are_as_documented() {
    assert_documented(&[FALSE_ALARMS, MISSES].concat(), COLUMNS.len());
}
