//! What an unquoted scalar means in the YAML 1.1 of Kubernetes' tools.

use serde_json::Value;

/// The null, boolean or number that `text` spells. `None` is text.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if text.starts_with('.') => float(text),
        _ if text.starts_with(|first: char| first.is_ascii_digit() || "+-".contains(first)) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
        _ => None,
    }
}

/// Numbers that YAML has and JSON lacks.
pub fn is_not_finite(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    matches!(unsigned, ".inf" | ".Inf" | ".INF") || matches!(text, ".nan" | ".NaN" | ".NAN")
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(size).map(Value::from) } else { Some(size.into()) }
}

fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let is_whole = number.fract() == 0.0 && number.abs() < i64::MAX as f64;
    Some(if is_whole { (number as i64).into() } else { number.into() })
}

/// Go's shortest form of a float.
pub fn float_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => number.to_string(),
    }
}

/// Whether some YAML 1.1 reader would take `text`, unquoted, for something other than text.
pub fn needs_quotes(text: &str) -> bool {
    resolve(text).is_some() || is_not_finite(text) || text == "<<" || is_base_60(text) || is_timestamp(text)
}

fn has_digits(text: &str, most: usize) -> bool {
    (1..=most).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_base_60(text: &str) -> bool {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let Some((first, others)) = whole.split_once(':') else { return false };
    first.starts_with(|first: char| first.is_ascii_digit())
        && first.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit() || byte == b'_')
        && others.split(':').all(|part| has_digits(part, 2) && (part.len() == 1 || part < "60"))
}

fn is_timestamp(text: &str) -> bool {
    let three = |text: &str, separator| {
        let parts = text.splitn(4, separator).map(|part| part.parse::<i16>().ok().filter(|_| has_digits(part, 4)));
        <[i16; 3]>::try_from(parts.collect::<Option<Vec<_>>>()?).ok()
    };
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let is_date = date.find('-') == Some(4)
        && three(date, '-').is_some_and(|[year, month, day]| {
            month <= 12 && day <= 31 && jiff::civil::Date::new(year, month as i8, day as i8).is_ok()
        });
    if !is_date || time.is_empty() {
        return is_date;
    }
    let (clock, zone) = time[1..].split_at(time[1..].find(['Z', '+', '-']).unwrap_or(time.len() - 1));
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let zone_fits = if time.starts_with(' ') { zone.is_empty() } else { zone == "Z" || zone.len() == "+01:00".len() };
    zone_fits
        && has_digits(fraction, usize::MAX)
        && three(clock, ':').is_some_and(|[hour, minute, second]| hour < 24 && minute < 60 && second < 60)
}
