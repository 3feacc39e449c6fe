//! ES modules and CommonJS. An import becomes an assignment from the module, whichever way it is written.

use oxc_ast::ast::{
    Declaration, ExportDefaultDeclarationKind, Expression, ImportDeclaration, ImportDeclarationSpecifier,
    MemberExpression, ModuleDeclaration, StringLiteral,
};

use super::declarations::{class, declaration, define, function};
use super::expressions::{expression, named_expression};
use super::{at, unquoted};
use crate::Kind;
use crate::builder::{Builder, DEFAULT, Span, UNNAMED};

pub(super) fn import_or_export(out: &mut Builder, it: &ModuleDeclaration) {
    let span = at(it);
    match it {
        ModuleDeclaration::ImportDeclaration(it) => import(out, it),
        ModuleDeclaration::ExportDeclaration(it) => export_declared(out, &it.declaration),
        ModuleDeclaration::ExportNamedDeclaration(it) => {
            for item in &it.specifiers {
                let name = unquoted(out, &item.exported);
                out.named(Kind::Export, at(item), name, |out| out.word(Kind::Name, at(&item.local)));
            }
        }
        ModuleDeclaration::ExportFromDeclaration(it) => {
            for item in &it.specifiers {
                let (name, local) = (unquoted(out, &item.exported), unquoted(out, &item.local));
                out.named(Kind::Export, at(item), name, |out| {
                    out.named(Kind::Member, at(item), local, |out| module(out, &it.source));
                });
            }
        }
        ModuleDeclaration::ExportAllDeclaration(it) => {
            let name = it.exported.as_ref().map_or(UNNAMED, |name| unquoted(out, name));
            out.named(Kind::Export, span, name, |out| module(out, &it.source));
        }
        ModuleDeclaration::ExportDefaultDeclaration(it) => export_default(out, span, &it.declaration),
        ModuleDeclaration::TSExportAssignment(it) => {
            out.named(Kind::Export, span, DEFAULT, |out| expression(out, &it.expression));
        }
        ModuleDeclaration::TSNamespaceExportDeclaration(_) => {}
    }
}

fn module(out: &mut Builder, source: &StringLiteral) {
    out.named(Kind::Import, at(source), unquoted(out, source), |_| ());
}

pub(super) fn dynamic_import(out: &mut Builder, span: Span, source: &Expression) {
    match source {
        Expression::StringLiteral(source) => module(out, source),
        _ => out.node(Kind::Other, span, |out| expression(out, source)),
    }
}

fn import(out: &mut Builder, it: &ImportDeclaration) {
    let specifiers = || it.specifiers.iter().flatten();
    let is_namespace = |item| matches!(item, &ImportDeclarationSpecifier::ImportNamespaceSpecifier(_));
    for namespace in specifiers().filter(|item| is_namespace(item)) {
        define(out, at(it), at(namespace.local()), |out| module(out, &it.source));
    }
    out.node(Kind::Assign, at(it), |out| {
        out.node(Kind::Unpack, at(it), |out| {
            for item in specifiers().filter(|item| !is_namespace(item)) {
                let key = match item {
                    ImportDeclarationSpecifier::ImportSpecifier(item) => unquoted(out, &item.imported),
                    _ => DEFAULT,
                };
                out.named(Kind::Pick, at(item), key, |out| out.word(Kind::Bind, at(item.local())));
            }
        });
        module(out, &it.source);
    });
}

fn export_variable(out: &mut Builder, exported: Span, local: Span) {
    out.named(Kind::Export, local, exported, |out| out.word(Kind::Name, local));
}

fn export_declared(out: &mut Builder, it: &Declaration) {
    declaration(out, it);
    let names = match it {
        Declaration::VariableDeclaration(it) => {
            it.declarations.iter().flat_map(|declared| declared.id.get_binding_identifiers()).collect()
        }
        _ => Vec::from_iter(it.id()),
    };
    names.into_iter().for_each(|name| export_variable(out, at(name), at(name)));
}

fn export_default(out: &mut Builder, span: Span, it: &ExportDefaultDeclarationKind) {
    let own_name = match it {
        ExportDefaultDeclarationKind::FunctionDeclaration(it) => it.id.as_ref().map(at),
        ExportDefaultDeclarationKind::ClassDeclaration(it) => it.id.as_ref().map(at),
        _ => None,
    };
    let name = own_name.unwrap_or(UNNAMED);
    let value = |out: &mut Builder| match it {
        ExportDefaultDeclarationKind::FunctionDeclaration(it) => function(out, it, name, &[]),
        ExportDefaultDeclarationKind::ClassDeclaration(it) => class(out, it, name),
        _ => it.as_expression().into_iter().for_each(|value| named_expression(out, value, name)),
    };
    if own_name.is_some() {
        define(out, span, name, value);
        export_variable(out, DEFAULT, name);
    } else {
        out.named(Kind::Export, span, DEFAULT, value);
    }
}

/// The name that assigning to `target` exports, if it is `module.exports` or one of its properties.
pub(super) fn commonjs_export(target: &MemberExpression) -> Option<Span> {
    let MemberExpression::StaticMemberExpression(member) = target else { return None };
    if target.is_specific_member_access("module", "exports") {
        return Some(DEFAULT);
    }
    let object = &member.object;
    (object.is_specific_id("exports") || object.is_specific_member_access("module", "exports"))
        .then(|| at(&member.property))
}
