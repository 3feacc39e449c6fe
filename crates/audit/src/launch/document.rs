//! JSON, YAML and TOML as one kind of tree, in which each node knows its line.

use std::collections::HashMap;
use std::rc::Rc;

use jsonc_parser::common::Ranged;
use saphyr_parser::{Event, Parser, ScalarStyle};

const MAX_DEPTH: usize = 100;

/// An alias shares its anchor's children, so aliases cannot multiply a document's size.
#[derive(Clone, Default)]
pub(super) struct Node {
    /// Its name in the mapping that holds it.
    pub(super) key: Rc<str>,
    /// The line of its key, if it has one.
    pub(super) line: u32,
    /// A scalar's text.
    pub(super) text: Rc<str>,
    pub(super) text_line: u32,
    pub(super) children: Rc<[Node]>,
}

impl Node {
    /// The node at a path of keys with dots between them.
    pub(super) fn get(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, key| node.children.iter().find(|it| it.key.eq_ignore_ascii_case(key)))
    }

    pub(super) fn text_at(&self, path: &str) -> &str {
        self.get(path).map_or("", |node| node.text.trim())
    }

    /// The members of the list or mapping at a path. A lone scalar counts as a list of one.
    pub(super) fn items(&self, path: &str) -> &[Self] {
        self.get(path)
            .map_or(&[], |node| if node.text.is_empty() { &node.children } else { std::slice::from_ref(node) })
    }

    pub(super) fn texts(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.items(path).iter().map(|item| &*item.text)
    }

    /// `first_line` is where the text starts in its file.
    pub(super) fn json(text: &str, first_line: u32) -> Result<Self, String> {
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
        let lines = Lines::of(text, first_line);
        Ok(parsed.map_err(|fault| fault.to_string())?.value.map(|value| lines.json(&value)).unwrap_or_default())
    }

    pub(super) fn toml(text: &str) -> Result<Self, String> {
        let table = toml::de::DeTable::parse(text).map_err(|fault| fault.message().to_owned())?;
        Ok(Lines::of(text, 1).toml(&toml::de::DeValue::Table(table.into_inner()), 0))
    }

    /// The first document in the text.
    pub(super) fn yaml(text: &str) -> Result<Self, String> {
        let (mut anchors, mut open) = (HashMap::<usize, Self>::new(), Vec::<(usize, u32, Vec<Self>)>::new());
        for event in Parser::new_from_str(text) {
            let (event, span) = event.map_err(|fault| fault.to_string())?;
            let line = span.start.line() as u32;
            let (anchor, node) = match event {
                Event::Scalar(text, style, anchor, _) => {
                    // A block's span starts at its first line that is not blank.
                    let text = if style == ScalarStyle::Literal { text.trim_start_matches('\n') } else { &text };
                    (anchor, Self { line, text: text.into(), text_line: line, ..Self::default() })
                }
                Event::Alias(anchor) => (0, anchors.get(&anchor).cloned().unwrap_or_default()),
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                    return Err(format!("nested more than {MAX_DEPTH} deep"));
                }
                Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                    open.push((anchor, line, Vec::new()));
                    continue;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let (anchor, line, members) = open.pop().unwrap_or_default();
                    let children = if event == Event::MappingEnd { pair_up(&members) } else { members.into() };
                    (anchor, Self { line, children, ..Self::default() })
                }
                _ => continue,
            };
            if anchor != 0 {
                anchors.insert(anchor, node.clone());
            }
            match open.last_mut() {
                Some((_, _, members)) => members.push(node),
                None => return Ok(node),
            }
        }
        Ok(Self::default())
    }

    fn named(self, key: &str, line: u32) -> Self {
        Self { key: key.into(), line, ..self }
    }
}

/// Makes a mapping of alternating keys and values. What `<<` merges in never replaces the mapping's own keys.
fn pair_up(members: &[Node]) -> Rc<[Node]> {
    let pairs = members.chunks_exact(2).map(|pair| pair[1].clone().named(&pair[0].text, pair[0].line));
    let (merges, mut own): (Vec<Node>, Vec<Node>) = pairs.partition(|node| &*node.key == "<<");
    let mut keys: std::collections::HashSet<Rc<str>> = own.iter().map(|node| Rc::clone(&node.key)).collect();
    for member in merges.iter().flat_map(|merge| merge.children.iter()) {
        let merged = if member.key.is_empty() { &member.children[..] } else { std::slice::from_ref(member) };
        own.extend(merged.iter().filter(|node| keys.insert(Rc::clone(&node.key))).cloned());
    }
    own.into()
}

/// Turns byte offsets into line numbers.
pub(super) struct Lines {
    breaks: Vec<usize>,
    first: u32,
}

impl Lines {
    pub(super) fn of(text: &str, first: u32) -> Self {
        Self { breaks: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), first }
    }

    pub(super) fn at(&self, offset: usize) -> u32 {
        self.first + self.breaks.partition_point(|&end| end < offset) as u32
    }

    fn node(&self, offset: usize, text: &str, children: Vec<Node>) -> Node {
        let line = self.at(offset);
        Node { key: "".into(), line, text: text.into(), text_line: line, children: children.into() }
    }

    fn json(&self, value: &jsonc_parser::ast::Value<'_>) -> Node {
        use jsonc_parser::ast::{ObjectProp, Value};
        let member = |it: &ObjectProp<'_>| self.json(&it.value).named(it.name.as_str(), self.at(it.name.start()));
        let (text, children) = match value {
            Value::StringLit(text) => (&*text.value, Vec::new()),
            Value::NumberLit(number) => (number.value, Vec::new()),
            Value::BooleanLit(flag) => (if flag.value { "true" } else { "false" }, Vec::new()),
            Value::NullKeyword(_) => ("", Vec::new()),
            Value::Array(array) => ("", array.elements.iter().map(|it| self.json(it)).collect()),
            Value::Object(object) => ("", object.properties.iter().map(member).collect()),
        };
        self.node(value.start(), text, children)
    }

    fn toml(&self, value: &toml::de::DeValue<'_>, offset: usize) -> Node {
        use toml::de::DeValue;
        let node = |it: &toml::Spanned<DeValue<'_>>| self.toml(it.get_ref(), it.span().start);
        let (text, children) = match value {
            DeValue::String(text) => (&**text, Vec::new()),
            DeValue::Boolean(flag) => (if *flag { "true" } else { "false" }, Vec::new()),
            DeValue::Array(array) => ("", array.iter().map(node).collect()),
            DeValue::Table(table) => {
                ("", table.iter().map(|(key, it)| node(it).named(key.get_ref(), self.at(key.span().start))).collect())
            }
            _ => ("", Vec::new()),
        };
        self.node(offset, text, children)
    }
}
