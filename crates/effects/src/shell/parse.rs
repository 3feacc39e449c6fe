//! A recursive-descent parser for bash's commands. Words are parsed in `parse_word`.

use std::cell::OnceCell;
use std::rc::Rc;

use super::syntax::{
    Arm, Chain, Join, Kind, List, Node, Part, Pipeline, Redirect, Word, bare, continues_name, is_assignment,
};
use super::{MAX_DEPTH, MAX_WORDS};

/// The text is not bash, or passes a limit.
pub(super) struct Fault(pub(super) &'static str);

pub(super) type Parsed<T> = Result<T, Fault>;

pub(super) const MALFORMED: Fault = Fault("text that does not parse");
pub(super) const SHOWN_BYTES: usize = 2000;
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

pub(super) struct Parser<'a> {
    pub(super) source: &'a str,
    pub(super) at: usize,
    depth: usize,
    words: usize,
    most_words: usize,
    /// An offset, and the line that it is on.
    counted: (usize, usize),
    documents: Vec<Document>,
}

struct Document {
    end: String,
    quoted: bool,
    strip_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

/// A whole script, of any number of words.
pub struct Script {
    /// Those before any fault.
    pub(super) commands: List,
    pub fault: Option<&'static str>,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let (commands, fault) = parse_up_to(source, usize::MAX);
        Self { commands, fault: fault.map(|fault| fault.0) }
    }
}

/// The commands up to the first fault, and that fault.
pub(super) fn parse(source: &str) -> (List, Option<Fault>) {
    parse_up_to(source, MAX_WORDS)
}

fn parse_up_to(source: &str, most_words: usize) -> (List, Option<Fault>) {
    let (mut parser, mut list) = (Parser { most_words, ..Parser::new(source) }, List::new());
    let fault = parser.list_into(&mut list).err();
    (list, fault.or((parser.at < source.len()).then_some(MALFORMED)))
}

impl<'a> Parser<'a> {
    fn new(source: &'a str) -> Self {
        Self { source, at: 0, depth: 0, words: 0, most_words: MAX_WORDS, counted: (0, 1), documents: Vec::new() }
    }

    pub(super) fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    pub(super) fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(MALFORMED) }
    }

    /// Counts one more command, word or piece of a word.
    pub(super) fn count_word(&mut self) -> Parsed<()> {
        self.words += 1;
        if self.words > self.most_words { Err(Fault("text with too many words")) } else { Ok(()) }
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.count_word()?;
        if self.depth >= MAX_DEPTH {
            return Err(Fault("text that is nested too deeply"));
        }
        self.depth += 1;
        let result = parse(self);
        self.depth -= 1;
        result
    }

    pub(super) fn line(&mut self) -> usize {
        let (from, line) = self.counted;
        if from < self.at {
            self.counted = (self.at, line + self.source[from..self.at].matches('\n').count());
        }
        self.counted.1
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest().starts_with('#') {
            self.at += self.rest().find('\n').unwrap_or(self.rest().len());
        }
    }

    pub(super) fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            for document in std::mem::take(&mut self.documents) {
                self.document_body(&document)?;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    fn at_keyword(&self, keyword: &str) -> bool {
        self.rest().strip_prefix(keyword).is_some_and(|after| after.is_empty() || after.starts_with(ends_word))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.at_keyword(keyword) && self.eat(keyword)
    }

    pub(super) fn list(&mut self) -> Parsed<List> {
        let mut list = List::new();
        self.list_into(&mut list).map(|()| list)
    }

    fn list_until(&mut self, closer: &str) -> Parsed<List> {
        let list = self.list()?;
        self.expect(closer).map(|()| list)
    }

    fn list_into(&mut self, list: &mut List) -> Parsed<()> {
        loop {
            self.skip_lines()?;
            let rest = self.rest();
            if rest.is_empty() || rest.starts_with([')', ';']) || CLOSERS.iter().any(|word| self.at_keyword(word)) {
                return Ok(());
            }
            let mut links = vec![(Join::First, self.pipeline()?)];
            while let Some(join) = self.eat("&&").then_some(Join::And).or_else(|| self.eat("||").then_some(Join::Or)) {
                self.skip_lines()?;
                links.push((join, self.pipeline()?));
            }
            let background = self.eat("&");
            if !background && !self.rest().starts_with(";;") && !self.rest().starts_with(";&") {
                self.eat(";");
            }
            list.push(Chain { links, background });
        }
    }

    fn pipeline(&mut self) -> Parsed<Pipeline> {
        let mut negated = false;
        loop {
            if self.keyword("!") {
                negated = !negated;
            } else if self.keyword("time") {
                self.keyword("-p");
                self.keyword("--");
            } else {
                break;
            }
        }
        let mut nodes = vec![self.nested(Self::node)?];
        while !self.rest().starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            nodes.push(self.nested(Self::node)?);
        }
        Ok(Pipeline { negated, nodes })
    }

    fn node(&mut self) -> Parsed<Node> {
        self.skip_blanks();
        let (start, line, mut redirects) = (self.at, self.line(), Vec::new());
        let kind = match self.compound()? {
            Some(kind) => kind,
            None => self.simple(&mut redirects)?,
        };
        let mut end = self.at;
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
            end = self.at;
        }
        let text = self.source[start..end].trim_end();
        Ok(Node { kind, redirects, text: text[..text.floor_char_boundary(SHOWN_BYTES)].into(), line })
    }

    fn compound(&mut self) -> Parsed<Option<Kind>> {
        self.keyword("coproc");
        Ok(Some(if let Some(sum) = self.arithmetic("((")? {
            Kind::Arithmetic(sum)
        } else if self.eat("(") {
            Kind::Subshell(self.list_until(")")?)
        } else if self.keyword("{") {
            Kind::Group(self.list_until("}")?)
        } else if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("for") || self.keyword("select") {
            self.for_loop()?
        } else if self.at_keyword("while") || self.at_keyword("until") {
            let until = !self.keyword("while") && self.keyword("until");
            Kind::While { until, condition: self.list_until("do")?, body: self.list_until("done")? }
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("[[") {
            self.test()?
        } else if self.keyword("function") {
            let name = self.next_word()?;
            self.function(&name)?
        } else {
            return Ok(None);
        }))
    }

    fn next_word(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        Some(self.word()?).filter(|word| !word.is_empty()).ok_or(MALFORMED)
    }

    fn conditional(&mut self) -> Parsed<Kind> {
        let (condition, then) = (self.list_until("then")?, self.list()?);
        let otherwise = if self.keyword("elif") {
            let line = self.line();
            let node = Node { kind: self.nested(Self::conditional)?, redirects: Vec::new(), text: "".into(), line };
            let links = vec![(Join::First, Pipeline { negated: false, nodes: vec![node] })];
            vec![Chain { links, background: false }]
        } else {
            self.keyword("else");
            self.list_until("fi")?
        };
        Ok(Kind::If { condition, then, otherwise })
    }

    fn for_loop(&mut self) -> Parsed<Kind> {
        self.skip_blanks();
        if let Some(header) = self.arithmetic("((")? {
            return Ok(Kind::Count { header, body: self.loop_body()? });
        }
        let name = bare(&self.next_word()?).ok_or(MALFORMED)?.to_owned();
        self.skip_lines()?;
        let mut items = self.keyword("in").then(Vec::new);
        while let Some(items) = &mut items {
            self.skip_blanks();
            match self.word()? {
                word if word.is_empty() => break,
                word => items.push(word),
            }
        }
        Ok(Kind::For { name, items, body: self.loop_body()? })
    }

    fn loop_body(&mut self) -> Parsed<List> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.keyword("{") {
            return self.list_until("}");
        }
        self.expect("do")?;
        self.list_until("done")
    }

    fn case(&mut self) -> Parsed<Kind> {
        let (subject, mut arms) = (self.next_word()?, Vec::new());
        self.skip_lines()?;
        self.expect("in")?;
        loop {
            self.skip_lines()?;
            if self.keyword("esac") {
                return Ok(Kind::Case { subject, arms });
            }
            self.eat("(");
            let mut patterns = vec![self.next_word()?];
            self.skip_blanks();
            while self.eat("|") {
                patterns.push(self.next_word()?);
                self.skip_blanks();
            }
            self.expect(")")?;
            let body = self.list()?;
            let falls_through = self.eat(";;&") || self.eat(";&");
            self.eat(";;");
            arms.push(Arm { patterns, body, falls_through });
        }
    }

    fn test(&mut self) -> Parsed<Kind> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.keyword("]]") {
                return Ok(Kind::Test(words));
            }
            let mut word = self.word()?;
            if word.is_empty() {
                let operator = self.rest().get(..1).ok_or(MALFORMED)?;
                self.at += 1;
                word.push(Part::Text { text: operator.into(), quoted: false });
            }
            words.push(word);
        }
    }

    fn function(&mut self, name: &Word) -> Parsed<Kind> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_lines()?;
        Ok(Kind::Function { name: bare(name).ok_or(MALFORMED)?.to_owned(), body: Rc::new(self.nested(Self::node)?) })
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect>) -> Parsed<Kind> {
        let (mut assignments, mut words) = (Vec::new(), Vec::<Word>::new());
        let mut end = self.at;
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else {
                match self.word()? {
                    word if word.is_empty() => break,
                    word if words.is_empty() && is_assignment(&word) => assignments.push(word),
                    word => words.push(word),
                }
            }
            end = self.at;
        }
        match words.as_slice() {
            [name] if self.rest().starts_with('(') => self.function(name),
            [] if assignments.is_empty() && redirects.is_empty() => Err(MALFORMED),
            _ if self.rest().starts_with('(') => Err(MALFORMED),
            _ => {
                self.at = end;
                Ok(Kind::Simple { assignments, words })
            }
        }
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        self.skip_blanks();
        // `2>file`, or `{name}>file`.
        let named =
            self.rest().strip_prefix('{').and_then(|rest| rest.trim_start_matches(continues_name).strip_prefix('}'));
        let after = named.unwrap_or_else(|| self.rest().trim_start_matches(|digit: char| digit.is_ascii_digit()));
        let descriptor = &self.rest()[..self.rest().len() - after.len()];
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let Some(operator) = operators.into_iter().find(|operator| after.starts_with(operator)) else {
            return Ok(None);
        };
        if after.starts_with("<(") || after.starts_with(">(") {
            return Ok(None);
        }
        self.at += descriptor.len() + operator.len();
        self.skip_blanks();
        let start = self.at;
        let word = self.next_word()?;
        let is_descriptor = bare(&word).is_some_and(|text| text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-')));
        Ok(Some(match operator {
            "<<<" => Redirect::HereString(word),
            "<<" | "<<-" => {
                let written = &self.source[start..self.at];
                let (end, body) = (delimiter(&word).ok_or(MALFORMED)?, Rc::new(OnceCell::new()));
                let quoted = written.replace("\\\n", "").contains(['\'', '"', '\\']);
                let strip_tabs = operator == "<<-";
                self.documents.push(Document { end, quoted, strip_tabs, body: body.clone() });
                Redirect::Document(body)
            }
            "<" => Redirect::Input(word),
            "<&" => Redirect::Duplicate,
            ">&" if is_descriptor => Redirect::Duplicate,
            _ => Redirect::Output {
                to: word,
                append: operator.ends_with(">>") || operator == "<>",
                takes_stdout: matches!(descriptor, "" | "1") && operator != "<>",
            },
        }))
    }

    fn document_body(&mut self, document: &Document) -> Parsed<()> {
        let (mut text, line) = (String::new(), self.line());
        while !self.rest().is_empty() {
            let written = document_line(self.rest(), document.quoted);
            let content = if document.strip_tabs { written.trim_start_matches('\t') } else { written };
            let after_end = content.strip_prefix(document.end.as_str());
            // Inside `$(…)`, bash also accepts the closing bracket on the delimiter's line.
            if let Some(after) = after_end.filter(|after| self.depth > 0 && after.starts_with(')')) {
                self.at += written.len() - after.len();
                break;
            }
            self.at += written.len();
            if matches!(after_end, Some("" | "\n"))
                || content.contains("\\\n") && content.replace("\\\n", "").trim_end_matches('\n') == document.end
            {
                break;
            }
            text += content;
        }
        let body = if document.quoted {
            vec![Part::Text { text, quoted: true }]
        } else {
            self.within(&text, line, |parser| parser.quoted_text(None))?
        };
        document.body.get_or_init(|| body);
        Ok(())
    }

    /// Parses other text under this parser's limits.
    pub(super) fn within<T>(&mut self, text: &str, line: usize, parse: fn(&mut Parser<'_>) -> Parsed<T>) -> Parsed<T> {
        let mut inner = Parser {
            depth: self.depth,
            words: self.words,
            most_words: self.most_words,
            counted: (0, line),
            ..Parser::new(text)
        };
        let parsed = inner.nested(parse)?;
        self.words = inner.words;
        if inner.rest().is_empty() { Ok(parsed) } else { Err(MALFORMED) }
    }
}

/// The line that ends a here-document. Nothing, if it is written with an expansion.
fn delimiter(word: &Word) -> Option<String> {
    word.iter().map(|part| if let Part::Text { text, .. } = part { Some(text.as_str()) } else { None }).collect()
}

/// The first line of a here-document. Unless that is quoted, a backslash joins it to the next.
fn document_line(text: &str, quoted: bool) -> &str {
    let mut escaped = false;
    let end = text.bytes().position(|byte| {
        let ends = byte == b'\n' && !escaped;
        escaped = !quoted && byte == b'\\' && !escaped;
        ends
    });
    &text[..end.map_or(text.len(), |end| end + 1)]
}

pub(super) fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}
