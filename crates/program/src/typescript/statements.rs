//! Control flow.

use oxc_ast::ast::{Expression, ForStatement};
use oxc_ast::ast::{ForStatementInit, ForStatementLeft, Statement, SwitchStatement, TryStatement};

use super::declarations::{declaration, pattern, variables};
use super::expressions::expression;
use super::{at, modules};
use crate::Kind;
use crate::builder::{Builder, Span};

pub(super) fn statements(out: &mut Builder, list: &[Statement]) {
    list.iter().for_each(|item| statement(out, item));
}

fn scope(out: &mut Builder, span: Span, list: &[Statement]) {
    out.node(Kind::Scope, span, |out| statements(out, list));
}

/// Exactly one node, however the branch is written.
fn branch(out: &mut Builder, body: &Statement) {
    match body {
        Statement::BlockStatement(_) | Statement::IfStatement(_) => statement(out, body),
        _ => out.node(Kind::Block, at(body), |out| statement(out, body)),
    }
}

fn statement(out: &mut Builder, item: &Statement) {
    let span = at(item);
    match item {
        Statement::BlockStatement(block) => scope(out, span, &block.body),
        Statement::ExpressionStatement(it) => expression(out, &it.expression),
        Statement::BreakStatement(_) => out.leaf(Kind::Break, span),
        Statement::ContinueStatement(_) => out.leaf(Kind::Continue, span),
        Statement::ReturnStatement(it) => {
            out.node(Kind::Return, span, |out| it.argument.iter().for_each(|value| expression(out, value)));
        }
        Statement::ThrowStatement(it) => out.node(Kind::Throw, span, |out| expression(out, &it.argument)),
        Statement::IfStatement(it) => out.node(Kind::If, span, |out| {
            expression(out, &it.test);
            branch(out, &it.consequent);
            it.alternate.iter().for_each(|other| branch(out, other));
        }),
        Statement::WhileStatement(it) => repeat(out, span, &it.test, &it.body),
        Statement::DoWhileStatement(it) => repeat(out, span, &it.test, &it.body),
        Statement::ForStatement(it) => counted(out, it),
        Statement::ForInStatement(it) => each(out, span, &it.left, &it.right, &it.body),
        Statement::ForOfStatement(it) => each(out, span, &it.left, &it.right, &it.body),
        Statement::SwitchStatement(it) => switch(out, it),
        Statement::TryStatement(it) => attempt(out, it),
        Statement::LabeledStatement(it) => out.descend(|out| statement(out, &it.body)),
        Statement::WithStatement(it) => out.descend(|out| statement(out, &it.body)),
        _ => {
            item.as_declaration().into_iter().for_each(|it| declaration(out, it));
            item.as_module_declaration().into_iter().for_each(|it| modules::import_or_export(out, it));
        }
    }
}

fn repeat(out: &mut Builder, span: Span, test: &Expression, body: &Statement) {
    out.node(Kind::While, span, |out| {
        expression(out, test);
        branch(out, body);
    });
}

fn counted(out: &mut Builder, it: &ForStatement) {
    out.node(Kind::Scope, at(it), |out| {
        if let Some(ForStatementInit::VariableDeclaration(counters)) = &it.init {
            variables(out, counters);
        }
        out.node(Kind::While, at(it), |out| {
            match &it.test {
                Some(test) => expression(out, test),
                None => out.leaf(Kind::True, at(it)),
            }
            branch(out, &it.body);
        });
    });
}

fn each(out: &mut Builder, span: Span, left: &ForStatementLeft, right: &Expression, body: &Statement) {
    let declared = match left {
        ForStatementLeft::VariableDeclaration(it) => it.declarations.first(),
        _ => None,
    };
    out.node(Kind::Scope, span, |out| {
        out.node(Kind::Each, span, |out| {
            match declared {
                Some(declared) => pattern(out, &declared.id),
                None => out.leaf(Kind::Other, at(left)),
            }
            expression(out, right);
            branch(out, body);
        });
    });
}

fn switch(out: &mut Builder, it: &SwitchStatement) {
    out.node(Kind::Switch, at(it), |out| {
        expression(out, &it.discriminant);
        // Empty cases fall through, so they belong to the next one that has a body.
        for group in it.cases.split_inclusive(|case| !case.consequent.is_empty()) {
            let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
            out.node(Kind::Case, (first.span.start, last.span.end), |out| {
                if group.iter().all(|case| case.test.is_some()) {
                    group.iter().flat_map(|case| &case.test).for_each(|test| expression(out, test));
                }
                out.node(Kind::Block, at(last), |out| statements(out, &last.consequent));
            });
        }
    });
}

fn attempt(out: &mut Builder, it: &TryStatement) {
    out.node(Kind::Try, at(it), |out| {
        scope(out, at(&*it.block), &it.block.body);
        if let Some(handler) = &it.handler {
            out.node(Kind::Catch, at(&**handler), |out| {
                out.node(Kind::Scope, at(&*handler.body), |out| {
                    handler.param.iter().for_each(|error| pattern(out, &error.pattern));
                    statements(out, &handler.body.body);
                });
            });
        }
        it.finalizer.iter().for_each(|block| scope(out, at(&**block), &block.body));
    });
}
