//! Every model call, executor, tool and root, with its class and the line that decided it.

use serde::Serialize;

use super::{plain, pretty, without_commands};
use crate::Audit;
use crate::model::Listed;

#[derive(Serialize)]
struct Item<'a> {
    kind: &'a str,
    class: &'a str,
    file: &'a str,
    line: u32,
    note: &'a str,
}

impl Audit {
    pub fn inventory_as_json(&self) -> String {
        pretty(&self.inventory.iter().map(item).collect::<Vec<_>>())
    }

    pub fn inventory_as_text(&self) -> String {
        let line = |it: &Listed| format!("  {:14}  {}\n", it.class, plain(&it.at.to_string()));
        let section = |all: &[Listed]| format!("{}s\n{}", all[0].kind, all.iter().map(line).collect::<String>());
        let sections: Vec<_> = self.inventory.chunk_by(|a, b| a.kind == b.kind).map(section).collect();
        without_commands(&if sections.is_empty() { "No model is called.\n".into() } else { sections.join("\n") })
    }
}

fn item(listed: &Listed) -> Item<'_> {
    let Listed { kind, class, at } = listed;
    Item { kind, class, file: &at.place.file, line: at.place.line, note: &at.note }
}
