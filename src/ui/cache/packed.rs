//! Keeps a large value small until a page needs it.

use std::io::Read;
use std::marker::PhantomData;

use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use serde::Serialize;
use serde::de::DeserializeOwned;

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
