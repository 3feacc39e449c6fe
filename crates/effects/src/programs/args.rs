//! A command's arguments, split into flags and operands, and matched against a rule's pattern.

use catalog::Section;

use crate::text::fits;

/// How many letters of `-abc` are read as flags.
const MAX_CLUSTER: usize = 32;

pub(crate) struct Args<'a> {
    pub(crate) raw: &'a [String],
    flags: Vec<(String, Option<&'a str>)>,
    operands: Vec<Operand>,
    /// Where the words after `--` start.
    dashes: Option<usize>,
}

#[derive(Clone, Copy)]
struct Operand {
    at: usize,
    /// It follows a flag that the catalog does not describe, so it may be that flag's value.
    loose: bool,
}

impl<'a> Args<'a> {
    /// Roughly what it takes to split some words and try a program's rules on them.
    pub(crate) fn cost(raw: &[String]) -> usize {
        let is_cluster = |word: &String| word.starts_with('-') && !word.starts_with("--");
        raw.iter().map(|word| if is_cluster(word) { 512 * word.len().min(MAX_CLUSTER) } else { 512 }).sum()
    }

    pub(crate) fn new(raw: &'a [String], program: Option<&Section>) -> Self {
        let setting = |key| program.map_or("", |program| program.setting(key));
        let (values, switches, style) = (setting("values"), setting("switches"), setting("style"));
        let lists = |list: &str, flag: &str| list.split(' ').any(|listed| listed == flag);
        let mut args = Self { raw, flags: Vec::new(), operands: Vec::new(), dashes: None };
        let (mut at, mut loose, mut ended) = (0, false, false);
        while let Some(word) = raw.get(at) {
            let next = raw.get(at + 1).map(String::as_str);
            let was_loose = std::mem::take(&mut loose);
            if word == "--" && args.dashes.is_none() {
                (args.dashes, ended) = (Some(at + 1), true);
            } else if ended || !word.starts_with('-') || word == "-" {
                args.operands.push(Operand { at, loose: was_loose });
                ended |= lists(style, "flags-first");
            } else {
                let (mut name, mut attached) = match word.split_once('=') {
                    Some((name, value)) => (name.to_owned(), Some(value)),
                    None => (word.clone(), None),
                };
                // git takes any start of a long option that no other shares.
                let long = || setting("shortened").split(' ').filter(|_| name.len() > 3 && name.starts_with("--"));
                if let Some(whole) =
                    long().find(|whole| *whole == name).or_else(|| long().find(|whole| whole.starts_with(&name)))
                {
                    name = whole.into();
                }
                if !word.starts_with("--") && name.len() > 2 && !lists(values, &name) && !lists(style, "long-flags") {
                    args.flags.push((name.clone(), attached));
                    for (offset, letter) in
                        word.char_indices().skip(1).take_while(|(_, letter)| *letter != '=').take(MAX_CLUSTER)
                    {
                        name = format!("-{letter}");
                        if lists(values, &name) {
                            attached = Some(&word[offset + letter.len_utf8()..]).filter(|rest| !rest.is_empty());
                            break;
                        }
                        args.flags.push((name.clone(), None));
                    }
                }
                let is_open = attached.is_none() && !lists(switches, &name);
                if is_open
                    && (lists(values, &name)
                        || lists(style, "mostly-values") && next.is_some_and(|next| !next.starts_with('-')))
                {
                    (attached, at) = (next, at + 1);
                } else if is_open {
                    (attached, loose) = (next.filter(|next| !next.starts_with('-')), true);
                }
                args.flags.push((name, attached));
            }
            at += 1;
        }
        args
    }

    /// Whether any of some flags, separated by spaces, is given.
    pub(crate) fn has(&self, names: &str) -> bool {
        self.flags.iter().any(|(flag, _)| names.split(' ').any(|name| name == flag))
    }

    pub(crate) fn values(&self, names: &str) -> Vec<&'a str> {
        let given = self.flags.iter().filter(|(flag, _)| names.split(' ').any(|name| name == flag));
        given.filter_map(|(_, value)| *value).collect()
    }

    pub(crate) fn value(&self, names: &str) -> Option<&'a str> {
        self.values(names).pop()
    }

    /// The operands after the first `skip`, with those that may be flags' values.
    pub(crate) fn operands(&self, skip: usize) -> Vec<&'a str> {
        self.operands.iter().skip(skip).map(|operand| self.raw[operand.at].as_str()).collect()
    }

    /// The same, without them.
    pub(crate) fn sure_operands(&self, skip: usize) -> Vec<&'a str> {
        let sure = self.operands.iter().skip(skip).filter(|operand| !operand.loose);
        sure.map(|operand| self.raw[operand.at].as_str()).collect()
    }

    /// Every word from an operand on.
    pub(crate) fn from(&self, skip: usize) -> &'a [String] {
        self.operands.get(skip).map_or(&[], |operand| &self.raw[operand.at..])
    }

    /// Every word after the operands that a pattern took.
    pub(crate) fn after(&self, taken: usize) -> &'a [String] {
        taken.checked_sub(1).map_or(self.raw, |last| self.from(last).get(1..).unwrap_or_default())
    }

    pub(crate) fn after_dashes(&self) -> &'a [String] {
        self.dashes.map_or(&[], |at| &self.raw[at..])
    }

    /// Whether one of `--flag|--other=value` is given and not turned off.
    pub(crate) fn shows(&self, choices: &str) -> bool {
        choices.split(['|', ' ']).any(|choice| {
            let (name, wanted) = choice.split_once('=').map_or((choice, None), |(name, value)| (name, Some(value)));
            let given = self.flags.iter().rev().filter(|(flag, _)| flag == name);
            match wanted {
                Some(wanted) => given.filter_map(|(_, value)| *value).any(|value| fits(wanted, value)),
                None => {
                    given
                        .map(|(_, value)| *value)
                        .next()
                        .is_some_and(|value| !fits("false|none|0", value.unwrap_or("on")))
                        && !name.strip_prefix("--").is_some_and(|name| self.has(&format!("--no-{name}")))
                }
            }
        })
    }

    /// How many operands a pattern takes, if it matches. A `strict` match never takes a possible flag's value
    /// for a word that may come anywhere.
    pub(crate) fn matches(&self, pattern: &str, strict: bool) -> Option<usize> {
        let is_condition = |token: &&str| token.starts_with(['+', '!', '~']);
        let taken =
            self.take(pattern.split(' ').filter(|token| !token.is_empty() && !is_condition(token)), 0, strict, false)?;
        let holds = |condition: &str| match condition.strip_prefix('~') {
            Some(anywhere) => self.raw.iter().any(|word| fits(anywhere, word)),
            None => self.shows(condition.trim_start_matches('+')),
        };
        let mut conditions = pattern.split(' ').filter(is_condition);
        conditions.all(|token| token.strip_prefix('!').map_or_else(|| holds(token), |not| !holds(not))).then_some(taken)
    }

    fn take<'p>(
        &self,
        mut words: impl Iterator<Item = &'p str> + Clone,
        from: usize,
        strict: bool,
        anywhere: bool,
    ) -> Option<usize> {
        let rest = self.operands.get(from..).unwrap_or_default();
        match words.next() {
            None => Some(from),
            Some("**") => self.take(words, from, strict, true),
            Some(".") => rest.iter().all(|operand| operand.loose).then_some(from),
            Some(word) => {
                for (skipped, operand) in rest.iter().enumerate().take(64) {
                    let usable = !(operand.loose && (anywhere && strict || word == "*" && skipped + 1 < rest.len()));
                    if usable
                        && fits(word, &self.raw[operand.at])
                        && let Some(taken) = self.take(words.clone(), from + skipped + 1, strict, false)
                    {
                        return Some(taken);
                    }
                    if !operand.loose && !anywhere {
                        break;
                    }
                }
                None
            }
        }
    }
}
