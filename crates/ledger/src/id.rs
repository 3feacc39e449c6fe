//! The short names that people type, such as `q-17`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($name:ident = $prefix:literal, $noun:literal;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(into = "String", try_from = "String")]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(&format!("{}{}", $prefix, self.0))
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let number = text.to_lowercase().strip_prefix($prefix).and_then(|number| number.parse().ok());
                number.map(Self).ok_or_else(|| format!("{} is named like {}7", $noun, $prefix))
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> Self {
                id.to_string()
            }
        }

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                text.parse()
            }
        }
    )*};
}

ids! {
    GrantId = "g-", "a grant";
    QuestionId = "q-", "a question";
    NoticeId = "n-", "a notice";
    ItemId = "a-", "an action";
}
