//! Fields and methods, through inheritance, and by name where no type says more.

use std::cell::Cell;
use std::rc::Rc;

use program::{Kind, Node};

use super::{Env, Linker, Mode, Value, Values};
use crate::words;

/// A method name that more classes than this define says nothing about which is meant.
const MAX_NAMESAKES: usize = 6;
const MAX_FILES_WITH_A_NAMESAKE: usize = 60;
const MAX_ONE_WORD_NAMESAKES: usize = 2;

pub(crate) fn is_constructor(function: Node) -> bool {
    matches!(function.name(), "constructor" | "__init__")
}

/// The class, interface or object literal that a function is a method of.
pub(crate) fn holder_of(function: Node) -> Option<Node> {
    function.under(Kind::Property)?.parent()
}

/// A signature, or a body that only says that a subclass must supply one.
pub(crate) fn is_abstract(function: Node) -> bool {
    function.body().is_none_or(|body| body.children().all(|it| it.children().next().is_none() || it.is(Kind::Throw)))
}
const MAX_FILES_WITH_A_RARE_NAME: usize = 4;

impl<'p> Linker<'p> {
    /// A class and everything that it extends or implements, nearest first.
    pub(crate) fn lineage(&self, class: Node<'p>) -> Rc<[Node<'p>]> {
        self.memory.lineages.get(class, || {
            let mut all = vec![class];
            for base in self.values_of_all(class.bases(), Env::TYPES) {
                if let Some(base) = base.literal(Kind::Class).or(base.literal(Kind::Interface)) {
                    all.extend_from_slice(&self.lineage(base));
                }
            }
            all
        })
    }

    /// The property that a class declares or inherits under this name.
    pub(crate) fn declared_member(&self, class: Node<'p>, key: &str) -> Option<Node<'p>> {
        let lineage = self.lineage(class);
        lineage.iter().find_map(|class| class.children_of(Kind::Property).filter(|it| it.name() == key).last())
    }

    pub(super) fn constructor(&self, class: Node<'p>) -> Option<Node<'p>> {
        self.declared_member(class, "constructor").or_else(|| self.declared_member(class, "__init__"))?.value()
    }

    pub(super) fn class_member(&self, class: Node<'p>, key: &'p str, env: Env) -> Values<'p> {
        self.memory.members.get((class, key, env), || self.find_member(class, key, env))
    }

    fn find_member(&self, class: Node<'p>, key: &'p str, env: Env) -> Vec<Value<'p>> {
        let declared = self.declared_member(class, key);
        if let Some(method) = declared.and_then(Node::value).filter(|value| value.is(Kind::Function)) {
            return if is_getter(method) { self.returns(method, env) } else { vec![Value::Literal(method, env)] };
        }
        // A record class takes its fields from the keywords that it is built with.
        if let Some((construction, caller)) = self.binding(class, env) {
            let given = self.members(&self.values_of_all(construction.children_of(Kind::Keywords), caller), key, env);
            if !given.is_empty() {
                return given;
            }
        }
        let mut all = self.values_of_all(declared, env);
        all.extend(self.given_to_records(class, declared, env));
        // An ORM's base class gives each model its queries.
        if declared.is_none() && matches!(key, "objects" | "query") {
            let bases = self.values_of_all(self.lineage(class).iter().flat_map(|it| it.bases()), Env::TYPES);
            all.extend(self.members(
                &bases.into_iter().filter(|it| matches!(it, Value::External(_))).collect::<Vec<_>>(),
                key,
                env,
            ));
        }
        for owner in self.lineage(class).iter() {
            let is_own =
                |field: &Node<'p>| field.is(Kind::Member) && field.object().is_some_and(|it| it.is(Kind::This));
            for field in owner.module().mentions(key).filter(|&field| owner.contains(field)).filter(is_own) {
                all.extend(if field.assigned().is_some() {
                    self.bound(field, env)
                } else {
                    self.added_through(field, env)
                });
            }
        }
        if all.is_empty() { vec![Value::Unknown] } else { all }
    }

    /// A flag's default in a record class says nothing where the code that builds the record sets that flag.
    fn given_to_records(&self, class: Node<'p>, field: Option<Node<'p>>, env: Env) -> Vec<Value<'p>> {
        let is_a_flag = |field: &Node| {
            field.value().is_none_or(|it| matches!(it.kind(), Kind::True | Kind::False))
                && field.source().contains("bool")
        };
        let is_unbuilt =
            env.mode == Mode::Values && self.binding(class, env).is_none() && self.constructor(class).is_none();
        let Some(field) = field.filter(is_a_flag).filter(|_| is_unbuilt && class.is(Kind::Class)) else {
            return Vec::new();
        };
        let keywords = self.calls_of(class).into_iter().flat_map(|call| call.children_of(Kind::Keywords));
        self.values_of_all(keywords.filter_map(|it| it.field(field.name())), env.root())
    }

    /// Every method in its project that has a body and the name that `access` reads.
    pub(super) fn namesakes(&self, access: Node<'p>) -> Rc<[Node<'p>]> {
        let key = (access.name(), self.sources.project_of(access.file()));
        self.memory.methods.get(key, || {
            let files = self.files_with_method(access);
            // So many say nothing about which is meant, and are not worth parsing.
            if files.len() > MAX_FILES_WITH_A_NAMESAKE {
                Vec::new()
            } else {
                self.methods_in(access, files.iter().copied())
            }
        })
    }

    /// The files of its project whose text may define the method that `access` reads.
    pub(super) fn files_with_method(&self, access: Node<'p>) -> Rc<[u32]> {
        let key = (access.name(), self.sources.project_of(access.file()));
        self.memory.definers.get(key, || {
            self.sources.using(access.name(), Some(access.file()), |_, before, after| heads_a_method(before, after))
        })
    }

    pub(super) fn methods_in(&self, access: Node<'p>, files: impl Iterator<Item = u32>) -> Vec<Node<'p>> {
        let mentions = files.filter_map(|file| self.sources.module(file)).flat_map(|it| it.mentions(access.name()));
        let values = mentions.filter(|node| node.is(Kind::Property)).filter_map(Node::value);
        values.filter(|it| it.is(Kind::Function) && !is_abstract(*it)).collect()
    }

    /// Whether the name alone is enough to say that `access` means `member` of `holder`.
    pub(super) fn is_likely(&self, access: Node<'p>, holder: Node<'p>, member: Node<'p>) -> bool {
        let (name, package) = (access.name(), self.sources.package_of(holder.file()));
        let is_near = |node: &Node<'p>| self.sources.package_of(node.file()) == package;
        if !is_near(&access) || access.called().is_some_and(|call| !takes(member, call)) {
            return false;
        }
        let limit = if words::split(name).count() > 1 { MAX_NAMESAKES } else { MAX_ONE_WORD_NAMESAKES };
        access.called().is_some_and(|call| is_spelled_for(member, call))
            || self
                .lineage(holder)
                .iter()
                .any(|class| class.is(Kind::Class) && self.is_named_after(access, class.file()))
            || (!words::COMMON_METHOD.is(name)
                && self.files_with_method(access).len() <= MAX_FILES_WITH_A_NAMESAKE
                && self.namesakes(access).iter().filter(|it| is_near(it)).count() <= limit)
    }

    /// `this.backend.run` may mean a method in `claude_backend.py`, or in `agent/loop.py` if it is `this.agent_loop`.
    /// Files are asked and not classes, so that renaming a class changes nothing.
    pub(super) fn is_named_after(&self, access: Node<'p>, file: u32) -> bool {
        let receiver = access.object().map_or("", |it| if it.is(Kind::Call) { it.verb() } else { it.name() });
        self.file_is_named(file, receiver)
    }

    fn file_is_named(&self, file: u32, receiver: &str) -> bool {
        let path = self.sources.file(file).path.as_str();
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let mut parts = stem.rsplit('/');
        let own = parts.next().unwrap_or_default();
        let folder = parts.next().filter(|_| words::MAIN_FILES.is(own)).unwrap_or_default();
        let receiver = receiver.trim_start_matches("get");
        let fits = |name: &str| words::ends_with(name, receiver) || words::ends_with(receiver, name);
        !receiver.is_empty()
            && !words::COMMON_RECEIVER.is(receiver)
            && (fits(own) || fits(folder.trim_end_matches('s')))
    }

    /// The expressions that stand for the same variable or field as `holder`.
    pub(crate) fn holders_of_same(&self, holder: Node<'p>) -> Vec<Node<'p>> {
        if holder.is(Kind::Name) {
            return holder.variable().map(|variable| self.references(variable).to_vec()).unwrap_or_default();
        }
        let owners = self.values_of_all(holder.object().filter(|_| holder.is(Kind::Member)), Env::TYPES);
        let classes = owners
            .into_iter()
            .filter_map(|owner| if let Value::Instance(class, _) = owner { Some(class) } else { None });
        classes.flat_map(|class| self.accesses(class, holder.name()).to_vec()).map(|(access, _)| access).collect()
    }

    /// The expressions and patterns that read member `name` of `holder`, each with whether types confirm it.
    pub(crate) fn accesses(&self, holder: Node<'p>, name: &'p str) -> Rc<[(Node<'p>, bool)]> {
        self.memory.accesses.get((holder, name), || {
            let is_rare = || {
                let is_read = |_, before: &str, _: &str| before.ends_with('.');
                self.sources.using(name, Some(holder.file()), is_read).len() <= MAX_FILES_WITH_A_RARE_NAME
            };
            let is_telling = !words::COMMON_METHOD.is(name) && (words::split(name).count() > 1 || is_rare());
            let lineage = self.lineage(holder);
            // A name such as `run` is everywhere, so something else in the file must point to the class.
            let classes = || lineage.iter().map(|class| class.name()).filter(|name| !name.is_empty());
            let names_receiver = |before: &str| {
                let receiver = before
                    .trim_end_matches(['.', '?', '!', ')', '('])
                    .trim_end()
                    .rsplit(|it: char| !it.is_alphanumeric() && it != '_')
                    .next();
                receiver.is_some_and(|it| lineage.iter().any(|class| self.file_is_named(class.file(), it)))
            };
            let last_file = Cell::new(None);
            let names_class = |file| {
                last_file.replace(Some(file)) != Some(file)
                    && (classes().any(|class| self.sources.holds(file, class)) || self.may_import(file, holder.file()))
            };
            let method = holder.field(name).filter(|it| it.is(Kind::Function));
            let spells_its_parameters = |after: &str| {
                let arguments = after.strip_prefix('(').map_or("", |it| &it[..it.floor_char_boundary(160)]);
                method
                    .into_iter()
                    .flat_map(Node::params)
                    .filter_map(Node::target)
                    .filter(|it| it.name().len() > 2 && arguments.contains(it.name()))
                    .count()
                    > 1
            };
            let fits = |file, before: &str, after: &str| {
                is_telling && !heads_a_method(before, after)
                    || before.ends_with('.') && spells_its_parameters(after)
                    || file == holder.file()
                    || (before.ends_with('.') && (names_receiver(before) || names_class(file)))
            };
            let reads = self
                .mentions_where(name, Some(holder.file()), fits)
                .into_iter()
                .filter(|&node| matches!(node.kind(), Kind::Member | Kind::Pick) && node.assigned().is_none());
            reads.filter_map(|access| Some((access, self.reads_from(access, holder)?))).collect()
        })
    }

    fn reads_from(&self, access: Node<'p>, holder: Node<'p>) -> Option<bool> {
        let receivers = match access.kind() {
            Kind::Pick => self.bound(access.parent()?, Env::TYPES),
            _ => self.values(access.object()?, Env::TYPES).to_vec(),
        };
        let own = self.declared_member(holder, access.name());
        let mut vague = receivers.is_empty();
        for receiver in receivers {
            match receiver {
                Value::Literal(class, _) | Value::Instance(class, _)
                    if matches!(class.kind(), Kind::Class | Kind::Interface) =>
                {
                    let seen = self.declared_member(class, access.name());
                    let inherits = self.lineage(class).contains(&holder) && (own.is_none() || seen == own);
                    if inherits || self.lineage(holder).contains(&class) {
                        return Some(true);
                    }
                    // A shape may be met without being named.
                    vague |= class.is(Kind::Interface)
                        || seen.and_then(Node::value).is_none_or(|it| it.is(Kind::Function) && is_abstract(it));
                }
                Value::Literal(object, _) if object == holder => return Some(true),
                Value::External(external) => vague |= external.is_undefined() || external.call.is_some(),
                Value::Literal(node, _) => vague |= node.is(Kind::Null),
                Value::Unknown => vague = true,
                _ => {}
            }
        }
        let is_own_field = access.object().is_some_and(|receiver| receiver.is(Kind::This));
        (vague && !is_own_field && self.is_likely(access, holder, own.and_then(Node::value).unwrap_or(holder)))
            .then_some(false)
    }
}

fn is_getter(method: Node) -> bool {
    method.decorators().any(|decorator| decorator.name().ends_with("property"))
        || method.parent().is_some_and(|property| {
            let head = property.source().get(..method.range().start.saturating_sub(property.range().start));
            head.is_some_and(|head| head.split(' ').rev().skip(1).any(|word| word == "get"))
        })
}

/// Whether the text around a name may define a method of that name.
fn heads_a_method(before: &str, after: &str) -> bool {
    let modifier = before.rsplit(['\n', '{', ',', ';']).next().and_then(|head| head.split_whitespace().next_back());
    let is_head = modifier.is_none_or(|it| {
        matches!(it, "def" | "async" | "public" | "private" | "protected" | "static" | "override" | "*")
    });
    is_head && ["(", "<", ": (", ": async", ": function", " = (", " = async"].iter().any(|it| after.starts_with(it))
}

/// False if `call` passes more than a method takes, or a keyword that it lacks.
fn takes(method: Node, call: Node) -> bool {
    let patterns = || method.params().filter_map(Node::target);
    let is_open = patterns().any(|it| matches!(it.kind(), Kind::Rest | Kind::RestKeywords));
    let mut keywords = call.children_of(Kind::Keywords).flat_map(|it| it.children_of(Kind::Property));
    let positional = call.arguments().filter(|it| !matches!(it.kind(), Kind::Keywords | Kind::Spread)).count();
    !method.is(Kind::Function)
        || is_open
        || positional <= patterns().count() && keywords.all(|keyword| patterns().any(|it| it.name() == keyword.name()))
}

/// Whether two or more of a call's arguments go by the names of the parameters that they would fill.
fn is_spelled_for(method: Node, call: Node) -> bool {
    let names = || method.params().filter_map(Node::target).map(Node::name);
    let positional =
        call.arguments().zip(names()).filter(|(argument, name)| !name.is_empty() && argument.name() == *name);
    let keywords = call.children_of(Kind::Keywords).flat_map(|it| it.children_of(Kind::Property));
    positional.count() + keywords.filter(|keyword| names().any(|it| it == keyword.name())).count() > 1
}
