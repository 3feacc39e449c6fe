//! The project's own modules that code imports. Each is read once, and its names are the members of one object.

use std::cell::OnceCell;

use serde_json::Value as Json;

use super::value::Value;
use super::{Evaluator, Scope};
use crate::languages::code::{self, Expr, Language};
use crate::shell::Walk;
use crate::text::has_hole;

/// Any further ones are like libraries.
pub(super) const MOST_MODULES: usize = 12;
/// How many expressions of a module's top level are worked out. They do not count against its importer.
const MAX_STEPS: usize = 4000;

const JAVASCRIPT_ENDINGS: [&str; 8] = ["", ".ts", ".js", ".mjs", ".cjs", ".tsx", "/index.ts", "/index.js"];

pub(super) struct Module {
    pub(super) file: String,
    pub(super) text: String,
    tree: Expr,
}

/// Room for modules, which must outlive the values that point into them.
pub(super) type Modules = [OnceCell<Module>; MOST_MODULES];

impl Walk<'_> {
    /// The file that `node PATH` or `import "PATH"` would load.
    pub(crate) fn javascript_file(&mut self, path: &str) -> Option<String> {
        let package = self.file_text(&format!("{path}/package.json"));
        let main =
            package.and_then(|text| Some(serde_json::from_str::<Json>(&text).ok()?["main"].as_str()?.to_owned()));
        // TypeScript names a module by the file that it compiles to.
        let source = path.strip_suffix(".js").map(|stem| format!("{stem}.ts"));
        let files = JAVASCRIPT_ENDINGS.map(|ending| format!("{path}{ending}"));
        main.map(|main| format!("{path}/{main}")).into_iter().chain(files).chain(source).find(|file| self.is_file(file))
    }

    fn is_file(&self, path: &str) -> bool {
        self.entry(path) == Some(crate::Entry::File) || self.was_written(path)
    }
}

impl<'t> Evaluator<'t, '_, '_> {
    pub(super) fn import(&mut self, name: &str) -> Value<'t> {
        let library = || Value::Symbol(name.trim_start_matches("node:").replace("fs-extra", "fs").replace('/', "."));
        let Some(class) = self.locate(name).and_then(|file| self.load(file)) else { return library() };
        self.classes[class].get("exports").cloned().unwrap_or(Value::Object(class))
    }

    /// The file of the code that is being followed.
    pub(super) fn file(&self) -> Option<&'t str> {
        let own = self.imported.iter().find(|(_, class)| Some(*class) == self.module);
        own.map(|(module, _)| module.file.as_str()).or(self.program.file)
    }

    fn locate(&mut self, name: &str) -> Option<String> {
        if name.is_empty() || has_hole(name) || !self.walk.spend(4096) {
            return None;
        }
        let folder = self.file().and_then(|file| file.rsplit_once('/')).map_or(".", |(folder, _)| folder);
        let file = match self.program.language {
            Language::Python => {
                let stems = [folder, ".", "src"].map(|root| format!("{root}/{}", name.replace('.', "/")));
                let mut files = stems.iter().flat_map(|stem| [format!("{stem}.py"), format!("{stem}/__init__.py")]);
                files.find(|file| self.walk.is_file(file))
            }
            _ if name.starts_with('.') => self.walk.javascript_file(&format!("{folder}/{name}")),
            _ => None,
        };
        self.walk.resolve(&file?).filter(|file| Language::named(file) != Language::Other)
    }

    /// Follows a module's top level, and gives the object that has its names.
    fn load(&mut self, file: String) -> Option<usize> {
        if let Some((_, class)) = self.imported.iter().find(|(module, _)| module.file == file) {
            return Some(*class);
        }
        let room = self.modules.get(self.imported.len())?;
        let text = self.walk.file_text(&file).filter(|text| text.len() <= code::MAX_BYTES / 4)?;
        let tree = self.walk.spend(8 * text.len()).then(|| code::parse(&text, Language::named(&file)))?;
        let (module, class) = (room.get_or_init(|| Module { file, text, tree }), self.classes.len());
        self.classes.push(Scope::from([("exports", Value::Object(class))]));
        self.imported.push((module, class));

        let own = Scope::from([("module", Value::Object(class)), ("exports", Value::Object(class))]);
        let scopes = std::mem::replace(&mut self.scopes, vec![own]);
        let outer = (self.module.replace(class), std::mem::replace(&mut self.steps, MAX_STEPS), self.is_cut_short);
        self.evaluate(&module.tree);
        (self.module, self.steps, self.is_cut_short) = outer;
        self.has_returned = false;
        for (name, value) in std::mem::replace(&mut self.scopes, scopes).into_iter().flatten() {
            self.classes[class].entry(name).or_insert(value);
        }
        Some(class)
    }
}
