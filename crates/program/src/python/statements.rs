//! Control flow and assignment. `outer` lists the names that a function declares `global` or `nonlocal`.

use ruff_python_ast::{self as ast, ElifElseClause, ExceptHandler, Expr, Pattern, Stmt};

use super::at;
use super::declarations::{annotation, class, function, import, import_from};
use super::expressions::{expression, holding};
use crate::builder::{Builder, Span};
use crate::{Kind, Modifier};

pub(super) fn statements(out: &mut Builder, list: &[Stmt], outer: &[&str]) {
    list.iter().for_each(|item| statement(out, item, outer));
}

pub(super) fn block(out: &mut Builder, list: &[Stmt], outer: &[&str]) {
    let span = (list.first().map_or(0, |first| at(first).0), list.last().map_or(0, |last| at(last).1));
    out.node(Kind::Block, span, |out| statements(out, list, outer));
}

pub(super) fn define(out: &mut Builder, span: Span, name: Span, value: impl FnOnce(&mut Builder)) {
    out.node(Kind::Assign, span, |out| {
        out.word(Kind::Bind, name);
        value(out);
    });
}

fn statement(out: &mut Builder, item: &Stmt, outer: &[&str]) {
    let span = at(item);
    match item {
        Stmt::FunctionDef(it) => define(out, span, at(&it.name), |out| function(out, it)),
        Stmt::ClassDef(it) => define(out, span, at(&it.name), |out| class(out, it)),
        Stmt::Import(it) => import(out, it),
        Stmt::ImportFrom(it) => import_from(out, it),
        // A docstring is prose, and its words must not pass for code.
        Stmt::Expr(it) if it.value.is_string_literal_expr() => {}
        Stmt::Expr(it) => expression(out, &it.value),
        Stmt::Assign(it) => it.targets.last().into_iter().for_each(|to| assign(out, span, to, &it.value, outer)),
        Stmt::AugAssign(it) => assign(out.modify(Modifier::Compound, true), span, &it.target, &it.value, outer),
        Stmt::AnnAssign(it) => out.node(Kind::Assign, span, |out| {
            target(out, &it.target, outer);
            match &it.value {
                Some(value) => expression(out, value),
                None => out.leaf(Kind::Null, span),
            }
            annotation(out, Some(&it.annotation));
        }),
        Stmt::Return(it) => holding(out, Kind::Return, span, it.value.as_deref()),
        Stmt::Raise(it) => holding(out, Kind::Throw, span, it.exc.as_deref()),
        Stmt::Break(_) => out.leaf(Kind::Break, span),
        Stmt::Continue(_) => out.leaf(Kind::Continue, span),
        Stmt::If(it) => branch(out, span, &it.test, &it.body, &it.elif_else_clauses, outer),
        Stmt::Match(it) => switch(out, it, outer),
        Stmt::Try(it) => attempt(out, it, outer),
        Stmt::While(it) => {
            out.node(Kind::While, span, |out| {
                expression(out, &it.test);
                block(out, &it.body, outer);
            });
            out.descend(|out| statements(out, &it.orelse, outer));
        }
        Stmt::For(it) => {
            out.node(Kind::Each, span, |out| {
                target(out, &it.target, outer);
                expression(out, &it.iter);
                block(out, &it.body, outer);
            });
            out.descend(|out| statements(out, &it.orelse, outer));
        }
        Stmt::With(it) => out.node(Kind::Block, span, |out| {
            for item in &it.items {
                match &item.optional_vars {
                    Some(name) => assign(out, at(item), name, &item.context_expr, outer),
                    None => expression(out, &item.context_expr),
                }
            }
            statements(out, &it.body, outer);
        }),
        _ => {}
    }
}

pub(super) fn assign(out: &mut Builder, span: Span, to: &Expr, value: &Expr, outer: &[&str]) {
    out.node(Kind::Assign, span, |out| {
        target(out, to, outer);
        expression(out, value);
    });
}

pub(super) fn target(out: &mut Builder, it: &Expr, outer: &[&str]) {
    match it {
        Expr::Name(name) if !outer.contains(&name.id.as_str()) => out.word(Kind::Bind, at(it)),
        Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
            out.node(Kind::Unpack, at(it), |out| {
                elts.iter().for_each(|element| out.node(Kind::Pick, at(element), |out| target(out, element, outer)));
            });
        }
        _ => expression(out, it),
    }
}

fn branch(out: &mut Builder, span: Span, test: &Expr, body: &[Stmt], others: &[ElifElseClause], outer: &[&str]) {
    out.node(Kind::If, span, |out| {
        expression(out, test);
        block(out, body, outer);
        let Some((next, rest)) = others.split_first() else { return };
        match &next.test {
            Some(test) => branch(out, (at(next).0, span.1), test, &next.body, rest, outer),
            None => block(out, &next.body, outer),
        }
    });
}

fn switch(out: &mut Builder, it: &ast::StmtMatch, outer: &[&str]) {
    out.node(Kind::Switch, at(it), |out| {
        expression(out, &it.subject);
        for case in &it.cases {
            out.node(Kind::Case, at(case), |out| {
                matched(out, &case.pattern);
                block(out, &case.body, outer);
            });
        }
    });
}

fn matched(out: &mut Builder, it: &Pattern) {
    match it {
        Pattern::MatchValue(it) => expression(out, &it.value),
        Pattern::MatchClass(it) => expression(out, &it.cls),
        Pattern::MatchOr(it) => out.descend(|out| it.patterns.iter().for_each(|choice| matched(out, choice))),
        Pattern::MatchAs(capture) if capture.pattern.is_none() => {}
        _ => out.leaf(Kind::Other, at(it)),
    }
}

fn attempt(out: &mut Builder, it: &ast::StmtTry, outer: &[&str]) {
    out.node(Kind::Try, at(it), |out| {
        block(out, &it.body, outer);
        for ExceptHandler::ExceptHandler(handler) in &it.handlers {
            out.node(Kind::Catch, at(handler), |out| {
                handler.type_.iter().for_each(|class| expression(out, class));
                block(out, &handler.body, outer);
            });
        }
        [&it.orelse, &it.finalbody]
            .into_iter()
            .filter(|list| !list.is_empty())
            .for_each(|list| block(out, list, outer));
    });
}
