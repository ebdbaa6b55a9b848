//! Durations as people write them: `500ms`, `1m30s`, `1d 2h`.

use jiff::SignedDuration;

const UNITS: [(&str, i64); 6] =
    [("w", 604_800_000), ("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];
/// Ten years, which keeps every deadline within a timestamp's range.
const MAX_MILLIS: i64 = 520 * UNITS[0].1;

pub fn parse(text: &str) -> Result<SignedDuration, String> {
    let malformed = || format!("\"{text}\" is not a duration; write one like 500ms, 90s, 1m30s, 1d 2h or 1w");
    let mut rest = text.trim();
    let mut total: i64 = 0;
    loop {
        let (digits, tail) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).ok_or_else(malformed)?);
        let (unit, tail) = tail.split_at(tail.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(tail.len()));
        let (_, millis) = UNITS.iter().find(|(name, _)| *name == unit && !digits.is_empty()).ok_or_else(malformed)?;
        total = total.saturating_add(digits.parse().unwrap_or(i64::MAX).saturating_mul(*millis));
        if total > MAX_MILLIS {
            return Err(format!("\"{text}\" is too long; use at most 520w"));
        }
        rest = tail.trim_start();
        if rest.is_empty() {
            return Ok(SignedDuration::from_millis(total));
        }
    }
}

pub fn format(duration: SignedDuration) -> String {
    let mut left = duration.as_millis();
    let mut text = String::new();
    for (unit, millis) in UNITS.map(|(unit, millis)| (unit, i128::from(millis))) {
        if left >= millis {
            text += &format!("{}{unit}", left / millis);
            left %= millis;
        }
    }
    if text.is_empty() { "0s".to_owned() } else { text }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_documented_form_is_read() {
        for (text, millis) in
            [("500ms", 500), ("90s", 90_000), ("1m30s", 90_000), ("1d 2h", 93_600_000), ("1w", 604_800_000)]
        {
            assert_eq!(parse(text), Ok(SignedDuration::from_millis(millis)));
        }
    }

    #[test]
    fn other_forms_are_refused() {
        for text in ["", "5", "s", "1.5h", "-1s", "1 s", "1y", "1m30", "521w", "99999999999999999999999s", "1é"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn what_is_printed_reads_back(millis in 0..MAX_MILLIS) {
            let duration = SignedDuration::from_millis(millis);
            prop_assert_eq!(parse(&format(duration)), Ok(duration));
        }
    }
}
