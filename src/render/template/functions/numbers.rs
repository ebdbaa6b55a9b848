//! Arithmetic, conversion and sequences. As in Sprig, what is not a number counts as 0.

use gotmpl::Value::{self, Float, Int};

use super::args::{ANY, integer};
use super::{Args, Function, Outcome};
use crate::render::template::budget::{MAX_ITEMS, check_items};
use crate::render::template::value::{list, text};

const BY_ZERO: &str = "division by zero or out of range; check the divisor";

pub const FUNCTIONS: &[Function] = &[
    (&["int", "int64"], 1, |a| Ok(Int(whole(a.get(0)?)))),
    (&["atoi"], 1, |a| Ok(Int(a.text(0)?.parse().unwrap_or(0)))),
    (&["toDecimal"], 1, |a| Ok(Int(i64::from_str_radix(&a.text(0)?, 8).unwrap_or(0)))),
    (&["float64"], 1, |a| Ok(Float(real(a.get(0)?)))),
    (&["add1"], 1, |a| Ok(Int(whole(a.get(0)?).wrapping_add(1)))),
    (&["add"], ANY, |a| wholes(a, |x, y| Some(x.wrapping_add(y)))),
    (&["sub"], 2, |a| wholes(a, |x, y| Some(x.wrapping_sub(y)))),
    (&["mul"], ANY, |a| wholes(a, |x, y| Some(x.wrapping_mul(y)))),
    (&["div"], 2, |a| wholes(a, i64::checked_div)),
    (&["mod"], 2, |a| wholes(a, i64::checked_rem)),
    (&["max", "biggest"], ANY, |a| wholes(a, |x, y| Some(x.max(y)))),
    (&["min"], ANY, |a| wholes(a, |x, y| Some(x.min(y)))),
    (&["add1f"], 1, |a| Ok(Float(decimal(real(a.get(0)?) + 1.0)))),
    (&["addf"], ANY, |a| reals(a, sum)),
    (&["subf"], ANY, |a| reals(a, |x, y| sum(x, -y))),
    (&["mulf"], ANY, |a| reals(a, |x, y| decimal(x * y))),
    (&["divf"], ANY, |a| reals(a, |x, y| rounded(x / y, 16))),
    (&["maxf"], ANY, |a| reals(a, f64::max)),
    (&["minf"], ANY, |a| reals(a, f64::min)),
    (&["floor"], 1, |a| Ok(Float(real(a.get(0)?).floor()))),
    (&["ceil"], 1, |a| Ok(Float(real(a.get(0)?).ceil()))),
    (&["round"], ANY, |a| {
        let scale = 10f64.powi(a.int(1)?.clamp(-300, 300) as i32);
        let scaled = real(a.get(0)?) * scale;
        Ok(Float(if scaled.fract() >= a.get(2).map_or(0.5, real) { scaled.ceil() } else { scaled.floor() } / scale))
    }),
    (&["until"], 1, |a| Ok(list(steps(0, a.int(0)?, a.int(0)?.signum())?.into_iter().map(Int)))),
    (&["untilStep"], 3, |a| Ok(list(steps(a.int(0)?, a.int(1)?, a.int(2)?)?.into_iter().map(Int)))),
    (&["seq"], ANY, seq),
    (&["duration"], 1, |a| {
        let (sign, seconds) = (if whole(a.get(0)?) < 0 { "-" } else { "" }, whole(a.get(0)?).unsigned_abs());
        Ok(text(match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
            (0, 0, seconds) => format!("{sign}{seconds}s"),
            (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
            (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
        }))
    }),
];

fn whole(value: &Value) -> i64 {
    integer(value).unwrap_or(0)
}

fn real(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0.0),
        other => other.as_float().unwrap_or_else(|| whole(other) as f64),
    }
}

fn wholes(a: Args, combine: fn(i64, i64) -> Option<i64>) -> Outcome {
    Ok(Int(a.from(1).iter().map(whole).try_fold(whole(a.get(0)?), combine).ok_or(BY_ZERO)?))
}

fn reals(a: Args, combine: fn(f64, f64) -> f64) -> Outcome {
    let result = a.from(1).iter().map(real).fold(real(a.get(0)?), combine);
    if result.is_finite() { Ok(Float(result)) } else { Err(BY_ZERO.into()) }
}

/// Sprig computes in decimal, where 0.1 + 0.2 is 0.3.
fn sum(left: f64, right: f64) -> f64 {
    let places = |number: f64| number.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len());
    rounded(left + right, places(left).max(places(right)))
}

fn rounded(number: f64, places: usize) -> f64 {
    format!("{number:.places$}").parse().unwrap_or(number)
}

/// Drops the digits that binary arithmetic adds.
fn decimal(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

fn steps(start: i64, stop: i64, step: i64) -> Result<Vec<i64>, String> {
    let short_of_stop = |at: &i64| step > 0 && *at < stop || step < 0 && *at > stop;
    let all = std::iter::successors(Some(start), |at| at.checked_add(step)).take_while(short_of_stop);
    let numbers: Vec<_> = all.take(MAX_ITEMS + 1).collect();
    check_items(numbers.len()).map(|()| numbers)
}

fn seq(a: Args) -> Outcome {
    let (start, step, end) = match a.values.len() {
        1 => (1, None, a.int(0)?),
        2 => (a.int(0)?, None, a.int(1)?),
        3 => (a.int(0)?, Some(a.int(1)?), a.int(2)?),
        _ => return Ok(text("")),
    };
    let direction = if end < start { -1 } else { 1 };
    let numbers = steps(start, end.saturating_add(direction), step.unwrap_or(direction))?;
    Ok(text(numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(" ")))
}
