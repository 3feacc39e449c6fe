//! The mutations in a GraphQL request.

use apollo_parser::Parser;
use apollo_parser::cst::{self, CstNode};
use serde_json::{Map, Value};

use crate::text::{is_hole, unknown};

const MAX_DEPTH: usize = 64;
const MAX_TOKENS: usize = 100_000;
const MAX_MUTATIONS: usize = 256;
/// How much of the variables may be filled in, which a short request could otherwise make huge.
const MAX_COPIED_BYTES: usize = 16 << 20;

/// Stands in the query for a part of a shell word that is not known.
const HOLE: &str = "__unknown__";

pub(crate) struct Mutation {
    pub(crate) field: String,
    /// With variables filled in.
    pub(crate) arguments: Map<String, Value>,
}

/// Every mutation in a request's JSON, whichever operation it names. Nothing, if the request cannot be read.
pub(crate) fn mutations(body: &Value) -> Option<Vec<Mutation>> {
    let mut found = Vec::new();
    for request in body.as_array().map_or(std::slice::from_ref(body), Vec::as_slice) {
        let parsed = request["variables"].as_str().and_then(|text| serde_json::from_str(text).ok());
        let variables = parsed.as_ref().unwrap_or(&request["variables"]);
        let query = request["query"].as_str()?.replace(is_hole, HOLE);
        let tree = Parser::new(&query).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
        // The parser recovers from errors, and a server might recover in another way.
        tree.errors().next().is_none().then_some(())?;
        let mut values = Values { variables, copied_bytes: 0 };
        for definition in tree.document().definitions() {
            match definition {
                cst::Definition::OperationDefinition(operation) if is_mutation(&operation) => {
                    values.fields(&operation.selection_set()?, &mut found)?;
                }
                other => other.is_executable_definition().then_some(())?,
            }
        }
    }
    Some(found)
}

/// Whether text that may be anything, such as a search, is GraphQL as far as a mutation.
pub(crate) fn reaches_a_mutation(text: &str) -> bool {
    if !text.contains("mutation") || !text.contains('{') {
        return false;
    }
    let tree = Parser::new(text).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
    let reached = |definition| match definition {
        cst::Definition::OperationDefinition(operation) if is_mutation(&operation) => {
            Some(usize::from(operation.selection_set()?.syntax().text_range().start()))
        }
        _ => None,
    };
    let first = tree.document().definitions().find_map(reached);
    tree.errors().any(apollo_parser::Error::is_limit)
        || first.is_some_and(|start| tree.errors().all(|error| error.index() >= start))
}

fn is_mutation(operation: &cst::OperationDefinition) -> bool {
    operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some())
}

struct Values<'a> {
    variables: &'a Value,
    copied_bytes: usize,
}

impl Values<'_> {
    fn fields(&mut self, selections: &cst::SelectionSet, found: &mut Vec<Mutation>) -> Option<()> {
        for selection in selections.selections() {
            // A fragment could hide further mutations.
            let cst::Selection::Field(selected) = selection else { return None };
            let field = selected.name()?.text().to_string();
            (found.len() < MAX_MUTATIONS && !field.contains(HOLE)).then_some(())?;
            let given = selected.arguments().into_iter().flat_map(|arguments| arguments.arguments());
            let arguments = self.pairs(given.map(|argument| (argument.name(), argument.value())))?;
            found.extend((field != "__typename").then_some(Mutation { field, arguments }));
        }
        Some(())
    }

    fn pairs(
        &mut self,
        given: impl Iterator<Item = (Option<cst::Name>, Option<cst::Value>)>,
    ) -> Option<Map<String, Value>> {
        let mut pairs = Map::new();
        for (name, value) in given {
            pairs.insert(name?.text().to_string(), self.value(value?)?).is_none().then_some(())?;
        }
        Some(pairs)
    }

    fn value(&mut self, value: cst::Value) -> Option<Value> {
        let text = |text: String| Value::from(text.replace(HOLE, &unknown()));
        Some(match value {
            cst::Value::Variable(variable) => {
                // One that is not given may have a default, so it is unknown rather than absent.
                let Some(value) = self.variables.get(&*variable.name()?.text()) else { return Some(unknown().into()) };
                (self.copied_bytes < MAX_COPIED_BYTES).then_some(())?;
                self.copied_bytes += value.to_string().len();
                value.clone()
            }
            cst::Value::ObjectValue(object) => {
                let fields: Vec<_> = object.object_fields().map(|field| (field.name(), field.value())).collect();
                self.pairs(fields.into_iter())?.into()
            }
            cst::Value::ListValue(list) => list.values().map(|item| self.value(item)).collect::<Option<_>>()?,
            // The parser's own unescaping panics on half an emoji.
            cst::Value::StringValue(string) => {
                text(serde_json::from_str(&string.source_string()).unwrap_or_else(|_| unknown()))
            }
            other => text(other.source_string()),
        })
    }
}
