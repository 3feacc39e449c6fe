//! Functions, classes, annotations and imports.

use ruff_python_ast::{self as ast, Decorator, Expr, Parameter, ParameterWithDefault, Parameters, Stmt};

use super::at;
use super::expressions::{expression, holding, is_receiver};
use super::statements::{block, define};
use crate::builder::{Builder, Span};
use crate::{Kind, Modifier};

fn decorators(out: &mut Builder, list: &[Decorator]) {
    list.iter().for_each(|it| holding(out, Kind::Decorator, at(it), [&it.expression]));
}

pub(super) fn function(out: &mut Builder, it: &ast::StmtFunctionDef) {
    let outer: Vec<&str> = (it.body.iter())
        .flat_map(|statement| match statement {
            Stmt::Global(declared) => declared.names.as_slice(),
            Stmt::Nonlocal(declared) => declared.names.as_slice(),
            _ => &[],
        })
        .map(ast::Identifier::as_str)
        .collect();
    out.modify(Modifier::Async, it.is_async).named(Kind::Function, at(it), at(&it.name), |out| {
        decorators(out, &it.decorator_list);
        parameters(out, &it.parameters);
        annotation(out, it.returns.as_deref());
        block(out, &it.body, &outer);
    });
}

pub(super) fn parameters(out: &mut Builder, it: &Parameters) {
    for item in it.posonlyargs.iter().chain(&it.args) {
        if !is_receiver(out, &item.parameter.name) {
            parameter(out, item);
        }
    }
    it.vararg.iter().for_each(|others| remainder(out, Kind::Rest, others));
    it.kwonlyargs.iter().for_each(|item| parameter(out, item));
    it.kwarg.iter().for_each(|others| remainder(out, Kind::RestKeywords, others));
}

fn parameter(out: &mut Builder, it: &ParameterWithDefault) {
    out.node(Kind::Param, at(it), |out| {
        out.word(Kind::Bind, at(&it.parameter.name));
        annotation(out, it.parameter.annotation.as_deref());
        it.default.iter().for_each(|value| holding(out, Kind::Default, at(&**value), [&**value]));
    });
}

fn remainder(out: &mut Builder, kind: Kind, it: &Parameter) {
    out.node(Kind::Param, at(it), |out| out.node(kind, at(it), |out| out.word(Kind::Bind, at(&it.name))));
}

pub(super) fn class(out: &mut Builder, it: &ast::StmtClassDef) {
    out.named(Kind::Class, at(it), at(&it.name), |out| {
        decorators(out, &it.decorator_list);
        for base in it.bases() {
            let generic = base.as_subscript_expr().map(|generic| &*generic.value);
            holding(out, Kind::Base, at(base), [generic.unwrap_or(base)]);
        }
        it.body.iter().for_each(|member| class_member(out, member));
    });
}

fn class_member(out: &mut Builder, member: &Stmt) {
    let span = at(member);
    match member {
        Stmt::FunctionDef(it) => out.named(Kind::Property, span, at(&it.name), |out| function(out, it)),
        Stmt::ClassDef(it) => out.named(Kind::Property, span, at(&it.name), |out| class(out, it)),
        Stmt::Assign(it) => {
            it.targets
                .iter()
                .for_each(|name| out.named(Kind::Property, span, at(name), |out| expression(out, &it.value)));
        }
        Stmt::AnnAssign(it) => out.named(Kind::Property, span, at(&*it.target), |out| {
            it.value.iter().for_each(|value| expression(out, value));
            annotation(out, Some(&it.annotation));
        }),
        _ => {}
    }
}

pub(super) fn annotation(out: &mut Builder, it: Option<&Expr>) {
    it.into_iter().for_each(|it| out.node(Kind::Type, at(it), |out| types(out, it)));
}

fn types(out: &mut Builder, it: &Expr) {
    out.descend(|out| match it {
        Expr::Name(_) | Expr::Attribute(_) => expression(out, it),
        Expr::Subscript(it) => [&it.value, &it.slice].into_iter().for_each(|part| types(out, part)),
        Expr::BinOp(it) => [&it.left, &it.right].into_iter().for_each(|part| types(out, part)),
        Expr::Tuple(it) => it.elts.iter().for_each(|part| types(out, part)),
        Expr::StringLiteral(quoted) => {
            quoted.value.iter().for_each(|part| quoted_types(out, at(&part.content_range())))
        }
        _ => {}
    });
}

/// A forward reference such as `"Runner | None"`.
fn quoted_types(out: &mut Builder, (mut start, end): Span) {
    let text = out.text.as_bytes().get(start as usize..end as usize).unwrap_or_default();
    for name in text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_') {
        if !name.is_empty() {
            out.word(Kind::Name, (start, start + name.len() as u32));
        }
        start += name.len() as u32 + 1;
    }
}

pub(super) fn import(out: &mut Builder, it: &ast::StmtImport) {
    for alias in &it.names {
        let whole = at(&alias.name);
        // `import a.b` binds `a`, and `import a.b as c` binds `a.b`.
        let top = (whole.0, alias.name.find('.').map_or(whole.1, |dot| whole.0 + dot as u32));
        let (name, module) = alias.asname.as_ref().map_or((top, top), |name| (at(name), whole));
        define(out, at(it), name, |out| out.word(Kind::Import, module));
    }
}

pub(super) fn import_from(out: &mut Builder, it: &ast::StmtImportFrom) {
    let span = at(it);
    let dots = out.text.get(span.0 as usize..span.1 as usize).filter(|_| it.level > 0).and_then(|text| text.find('.'));
    let dots = dots.map(|offset| (span.0 + offset as u32, span.0 + offset as u32 + it.level));
    let named = it.module.as_ref().map(at);
    let (Some((start, _)), Some((_, end))) = (dots.or(named), named.or(dots)) else { return };
    if it.names.iter().any(|alias| alias.name.as_str() == "*") {
        return out.node(Kind::Export, span, |out| out.word(Kind::Import, (start, end)));
    }
    out.node(Kind::Assign, span, |out| {
        out.node(Kind::Unpack, span, |out| {
            for alias in &it.names {
                let local = at(alias.asname.as_ref().unwrap_or(&alias.name));
                out.named(Kind::Pick, at(alias), at(&alias.name), |out| out.word(Kind::Bind, local));
            }
        });
        out.word(Kind::Import, (start, end));
    });
}
