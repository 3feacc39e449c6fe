//! Links between files.

use std::rc::Rc;

use program::{Kind, Language, Node};

use super::{Env, External, Linker, Value};
use crate::sources::{folder_of, name_of};

/// Bounds `export *` chains, which may be circular.
const MAX_REEXPORTS: usize = 5;

impl<'p> Linker<'p> {
    fn resolve(&self, import: Node<'p>) -> Option<u32> {
        let mut imports = self.memory.imports.borrow_mut();
        *imports.entry(import).or_insert_with(|| self.sources.resolve(import.file(), import.name()))
    }

    /// Whether an import leads out of the tree.
    pub(crate) fn is_dependency(&self, import: Node<'p>) -> bool {
        self.resolve(import).is_none()
    }

    pub(super) fn imported(&self, import: Node<'p>) -> Value<'p> {
        let external = External { package: import.name(), name: "", call: None };
        self.resolve(import).map_or(Value::External(external), Value::Module)
    }

    /// In Python, every top-level name can be imported, and so can a package's modules.
    pub(super) fn exports_everything(&self, file: u32) -> bool {
        self.sources.file(file).language == Language::Python
    }

    /// The file that `from package import name` means, where `name` is a module.
    pub(super) fn submodule(&self, import: Node<'p>, name: &str) -> Option<u32> {
        if !import.is(Kind::Import) || !self.exports_everything(import.file()) {
            return None;
        }
        let dot = if import.name().ends_with('.') { "" } else { "." };
        let file = self.sources.resolve(import.file(), &format!("{}{dot}{name}", import.name()))?;
        let package = self.resolve(import).filter(|&package| package != import.file());
        package.and_then(|package| self.export(package, name, 0)).is_none().then_some(file)
    }

    /// The `Export` or top-level `Bind` that importing `name` from a file leads to.
    fn export(&self, file: u32, name: &str, depth: usize) -> Option<Node<'p>> {
        // Most of what a barrel passes on need not be parsed to know that the name is not there.
        if depth > 0 && !self.sources.holds(file, name) && !self.sources.has_a_star(file) {
            return None;
        }
        let module = self.sources.module(file)?;
        let own = match self.exports_everything(file) {
            true => module.declarations(name).find(|bind| bind.scope().is(Kind::Module)),
            false => module.mentions(name).find(|node| node.is(Kind::Export)),
        };
        own.or_else(|| self.starred(module.root(), name, depth))
    }

    pub(super) fn starred(&self, root: Node<'p>, name: &str, depth: usize) -> Option<Node<'p>> {
        if depth >= MAX_REEXPORTS || name == "default" || !self.step() {
            return None;
        }
        let files = self.memory.starred.get(root.file(), || {
            let stars = root.children_of(Kind::Export).filter(|export| export.name().is_empty());
            stars.filter_map(|star| self.resolve(star.value()?)).collect()
        });
        files.iter().find_map(|&file| self.export(file, name, depth + 1))
    }

    pub(super) fn exported_value(&self, file: u32, name: &'p str, env: Env) -> Vec<Value<'p>> {
        if let Some(export) = self.export(file, name, 0) {
            return self.values(export, env).to_vec();
        }
        let package = self.sources.file(file).path.strip_suffix("__init__.py");
        let inner = |ending| self.sources.number(&format!("{}{name}{ending}", package?));
        if let Some(submodule) = inner(".py").or_else(|| inner("/__init__.py")) {
            return vec![Value::Module(submodule)];
        }
        // CommonJS exports one value, and its properties are imported by name.
        match (name, self.export(file, "default", 0)) {
            ("default", _) => vec![Value::Module(file)],
            (_, Some(whole)) => self.members(&self.values(whole, env), name, env),
            _ => vec![Value::Unknown],
        }
    }

    /// The `Pick`, `Member` and `Import` nodes through which other files get an `Export` or a top-level `Bind`.
    pub(crate) fn importers(&self, export: Node<'p>) -> Rc<[Node<'p>]> {
        self.memory.importers.get(export, || match export.name() {
            "default" => self.default_importers(export.file()),
            // Only the framework imports a route's handlers.
            "GET" | "POST" | "PUT" | "PATCH" | "DELETE" => Vec::new(),
            name => {
                let is_telling = crate::words::split(name).count() > 1;
                let mentions = self.mentions_where(name, Some(export.file()), |file, _, _| {
                    is_telling || self.may_import(file, export.file())
                });
                let leads_here = |file| self.export(file, name, 0) == Some(export);
                mentions.iter().copied().filter(|&access| self.module_read_by(access).is_some_and(leads_here)).collect()
            }
        })
    }

    /// The module that a `Pick` or `Member` takes a name from.
    fn module_read_by(&self, access: Node<'p>) -> Option<u32> {
        let object = match access.kind() {
            Kind::Pick => access.parent()?.assigned()?,
            Kind::Member => access.object()?,
            _ => return None,
        };
        let root = object.walk().last()?;
        let defined = if root.is(Kind::Name) { root.variable()?.enclosing(Kind::Assign)?.value()? } else { root };
        if !defined.is(Kind::Import) {
            return None;
        }
        self.values(object, Env::TYPES).iter().find_map(|value| match value {
            Value::Module(file) => Some(*file),
            _ => None,
        })
    }

    fn default_importers(&self, file: u32) -> Vec<Node<'p>> {
        let path = self.sources.file(file).path.as_str();
        let stem = name_of(path).rsplit_once('.').map_or(path, |(stem, _)| stem);
        let written = if stem == "index" && !folder_of(path).is_empty() { name_of(folder_of(path)) } else { stem };
        let is_specifier = |_, before: &str, after: &str| {
            before.ends_with('/') && (after.starts_with(['"', '\'', '.']) || after.starts_with("/index"))
        };
        let mentioning = self.sources.using(written, Some(file), is_specifier).into_iter();
        let imports =
            mentioning.filter_map(|other| self.sources.module(other)).flat_map(|it| it.root().all(Kind::Import));
        imports.filter(|&import| import.name().contains(written) && self.resolve(import) == Some(file)).collect()
    }
}
