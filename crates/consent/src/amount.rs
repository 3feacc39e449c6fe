//! How much an application's action moves, such as the money of a refund.

use std::fmt;

use serde::{Deserialize, Serialize};

const PARTS: u64 = 10_000;
/// In parts, a float still holds this exactly.
const MOST: f64 = 1e11;

/// A currency, or whatever else an application measures. Units are never converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Unit([u8; 12]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Amount {
    /// Ten-thousandths of the unit.
    pub parts: u64,
    pub unit: Unit,
}

impl Unit {
    pub fn name(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or_default().trim_end()
    }
}

impl TryFrom<String> for Unit {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let padded = format!("{:12}", name.to_ascii_uppercase()).into_bytes().try_into().ok();
        padded.filter(|_| is_plain).map(Self).ok_or("a unit is up to 12 letters and digits, such as USD")
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().into()
    }
}

impl Amount {
    /// To the nearest part, but nothing is rounded down to zero.
    pub fn new(value: f64, unit: Unit) -> Result<Self, &'static str> {
        let parts = ((value * PARTS as f64).round() as u64).max(u64::from(value > 0.0));
        (0.0..=MOST).contains(&value).then_some(Self { parts, unit }).ok_or("an amount is from 0 to 100,000,000,000")
    }

    pub fn value(self) -> f64 {
        self.parts as f64 / PARTS as f64
    }
}

/// Such as `12.50 USD`.
impl fmt::Display for Amount {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (whole, unit) = (self.parts / PARTS, self.unit.name());
        match self.parts % PARTS {
            0 => write!(out, "{whole} {unit}"),
            rest if rest % 100 == 0 => write!(out, "{whole}.{:02} {unit}", rest / 100),
            rest => write!(out, "{whole}.{rest:04} {unit}"),
        }
    }
}
