//! The order in which Helm writes keys: letters last, and runs of digits by their value.

/// A merge sort of our own, because this order is not quite total and the standard sort may then panic.
pub fn sorted<'a>(keys: &[&'a str]) -> Vec<&'a str> {
    if keys.len() < 2 {
        return keys.to_vec();
    }
    let (left, right) = keys.split_at(keys.len() / 2);
    let mut right = sorted(right).into_iter().peekable();
    let mut merged = Vec::with_capacity(keys.len());
    for key in sorted(left) {
        merged.extend(std::iter::from_fn(|| right.next_if(|other| comes_before(other, key))));
        merged.push(key);
    }
    merged.extend(right);
    merged
}

fn comes_before(left: &str, right: &str) -> bool {
    let Some(((at, one), other)) = left.char_indices().zip(right.chars()).find(|((_, one), other)| one != other) else {
        return left.len() < right.len();
    };
    if one.is_alphabetic() || other.is_alphabetic() {
        return (one.is_alphabetic(), one) < (other.is_alphabetic(), other);
    }
    // A zero counts when it is inside a number, not when it leads one.
    let inside_number = (one == '0' || other == '0')
        && left[..at].bytes().rev().take_while(u8::is_ascii_digit).any(|digit| digit != b'0');
    let number = |key: &str| {
        let digits = key[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((i64::from(inside_number), 0), |(value, length), digit| {
            (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
        })
    };
    (number(left), one) < (number(right), other)
}
