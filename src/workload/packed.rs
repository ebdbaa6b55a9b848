//! Values that are put away until they are needed. As compressed text, they take a small part of the memory.

use std::io::Read;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::time::Duration;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A wait that has lasted so long is likely to go on.
pub const PACK_AFTER: Duration = Duration::from_millis(300);
/// A larger value would take too long to unpack at each look, and there are few of those.
const MOST_PACKED: usize = 16 << 10;

pub struct Packed<T>(Box<[u8]>, PhantomData<fn() -> T>);

impl<T: Serialize + DeserializeOwned> Packed<T> {
    pub fn new(value: &T) -> Option<Self> {
        let (json, mut bytes) = (serde_json::to_vec(value).ok()?, Vec::new());
        DeflateEncoder::new(&json[..], Compression::fast()).read_to_end(&mut bytes).ok()?;
        Some(Self(bytes.into(), PhantomData))
    }

    pub fn unpack(&self) -> Option<T> {
        let mut json = Vec::new();
        DeflateDecoder::new(&self.0[..]).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }
}

/// What a step packs for a long wait. Reading it unpacks it.
pub struct Packable<T> {
    value: OnceLock<T>,
    packed: Option<Packed<T>>,
    stays_open: bool,
}

impl<T> From<T> for Packable<T> {
    fn from(value: T) -> Self {
        Self { value: value.into(), packed: None, stays_open: false }
    }
}

impl<T: Default> Default for Packable<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: Serialize + DeserializeOwned + Default> Packable<T> {
    pub fn get(&self) -> &T {
        self.value.get_or_init(|| self.packed.as_ref().and_then(Packed::unpack).unwrap_or_default())
    }

    pub fn edit(&mut self, edit: impl FnOnce(&mut T)) {
        self.get();
        self.packed = None;
        self.value.get_mut().map(edit);
    }

    pub fn pack(&mut self) {
        if self.packed.is_none() && !self.stays_open {
            // JSON can be written at any depth, but not read.
            self.packed = Packed::new(self.get()).filter(|own| own.0.len() <= MOST_PACKED && own.unpack().is_some());
            self.stays_open = self.packed.is_none();
        }
        if self.packed.is_some() {
            self.value.take();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    #[test]
    fn a_value_comes_back_with_its_edits_however_deep_it_is() {
        let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
        for (value, is_packed) in [(json!(["a"]), true), (deep, false)] {
            let mut packed = Packable::<Vec<Value>>::from(vec![value.clone()]);
            packed.pack();
            assert_eq!(packed.value.get().is_none(), is_packed);
            packed.edit(|all| all.push(json!(2)));
            packed.pack();
            assert_eq!(*packed.get(), [value, json!(2)]);
        }
    }
}
