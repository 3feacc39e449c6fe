//! Expressions. Each becomes exactly one node.

use ruff_python_ast::{
    self as ast, BoolOp, CmpOp, Comprehension, Expr, FStringPart, InterpolatedStringElement, Operator, UnaryOp,
};

use super::at;
use super::declarations::parameters;
use super::statements::{assign, target};
use crate::builder::{Builder, Span};
use crate::{Kind, Modifier};

/// Outside a class, `cls` is a class decorator's own parameter.
pub(super) fn is_receiver(out: &Builder, name: &str) -> bool {
    name == "self" || name == "cls" && out.is_inside(Kind::Class)
}

pub(super) fn holding<'e>(out: &mut Builder, kind: Kind, span: Span, parts: impl IntoIterator<Item = &'e Expr>) {
    out.node(kind, span, |out| parts.into_iter().for_each(|part| expression(out, part)));
}

pub(super) fn expression(out: &mut Builder, it: &Expr) {
    let span = at(it);
    match it {
        Expr::Name(name) if is_receiver(out, &name.id) => out.leaf(Kind::This, span),
        Expr::Name(_) => out.word(Kind::Name, span),
        Expr::Attribute(it) => out.named(Kind::Member, span, at(&it.attr), |out| expression(out, &it.value)),
        Expr::Subscript(it) => match plain_text(&it.slice) {
            Some(key) => out.named(Kind::Member, span, key, |out| expression(out, &it.value)),
            None => holding(out, Kind::Index, span, [&*it.value, &*it.slice]),
        },
        Expr::Call(it) => match imported_by(it) {
            Some(module) => out.word(Kind::Import, module),
            None => call(out, it),
        },
        Expr::StringLiteral(text) => match plain_text(it) {
            Some(content) => out.named(Kind::Text, span, content, |_| ()),
            None => out.node(Kind::Template, span, |out| {
                text.value.iter().for_each(|part| out.word(Kind::Text, at(&part.content_range())));
            }),
        },
        Expr::FString(it) => {
            out.node(Kind::Template, span, |out| it.value.iter().for_each(|part| formatted(out, part)))
        }
        Expr::NumberLiteral(_) => out.word(Kind::Number, span),
        Expr::BooleanLiteral(it) => out.leaf(if it.value { Kind::True } else { Kind::False }, span),
        Expr::NoneLiteral(_) => out.leaf(Kind::Null, span),
        Expr::List(ast::ExprList { elts, .. })
        | Expr::Tuple(ast::ExprTuple { elts, .. })
        | Expr::Set(ast::ExprSet { elts, .. }) => holding(out, Kind::List, span, elts),
        Expr::Dict(it) => {
            out.node(Kind::Object, span, |out| it.iter().for_each(|item| entry(out, item.key.as_ref(), &item.value)));
        }
        Expr::ListComp(ast::ExprListComp { elt, generators, .. })
        | Expr::SetComp(ast::ExprSetComp { elt, generators, .. })
        | Expr::Generator(ast::ExprGenerator { elt, generators, .. }) => {
            out.node(Kind::List, span, |out| comprehension(out, span, generators, None, elt));
        }
        Expr::DictComp(it) => {
            out.node(Kind::Object, span, |out| comprehension(out, span, &it.generators, it.key.as_deref(), &it.value))
        }
        Expr::Starred(it) => holding(out, Kind::Spread, span, [&*it.value]),
        Expr::Await(it) => out.modify(Modifier::Awaited, true).descend(|out| expression(out, &it.value)),
        Expr::Named(it) => assign(out, span, &it.target, &it.value, &[]),
        Expr::Lambda(it) => out.node(Kind::Function, span, |out| {
            it.parameters.iter().for_each(|list| parameters(out, list));
            out.node(Kind::Block, at(&*it.body), |out| holding(out, Kind::Return, at(&*it.body), [&*it.body]));
        }),
        Expr::If(it) => holding(out, Kind::If, span, [&*it.test, &*it.body, &*it.orelse]),
        Expr::BoolOp(it) => holding(out, if it.op == BoolOp::And { Kind::And } else { Kind::Or }, span, &it.values),
        Expr::UnaryOp(it) => {
            holding(out, if it.op == UnaryOp::Not { Kind::Not } else { Kind::Other }, span, [&*it.operand]);
        }
        Expr::BinOp(it) => {
            let joins = matches!(it.op, Operator::Add | Operator::Div | Operator::BitOr);
            holding(out, if joins { Kind::Template } else { Kind::Other }, span, [&*it.left, &*it.right]);
        }
        Expr::Compare(it) => comparison(out, it),
        Expr::Yield(it) => holding(out, Kind::Yield, span, it.value.as_deref()),
        Expr::YieldFrom(it) => holding(out, Kind::Yield, span, [&*it.value]),
        _ => out.leaf(Kind::Other, span),
    }
}

/// The module of `import_module("jobs.tidy")` or `__import__("jobs")`.
fn imported_by(call: &ast::ExprCall) -> Option<Span> {
    let verb = match &*call.func {
        Expr::Name(it) => it.id.as_str(),
        Expr::Attribute(it) => it.attr.as_str(),
        _ => return None,
    };
    let [module] = &*call.arguments.args else { return None };
    let is_top = || module.as_string_literal_expr().is_some_and(|it| !it.value.to_str().contains('.'));
    if verb == "import_module" || verb == "__import__" && is_top() { plain_text(module) } else { None }
}

fn plain_text(it: &Expr) -> Option<Span> {
    Some(at(&it.as_string_literal_expr()?.as_single_part_string()?.content_range()))
}

fn formatted(out: &mut Builder, part: &FStringPart) {
    match part {
        FStringPart::Literal(text) => out.word(Kind::Text, at(&text.content_range())),
        FStringPart::FString(it) => it.elements.iter().for_each(|element| match element {
            InterpolatedStringElement::Literal(text) => out.word(Kind::Text, at(text)),
            InterpolatedStringElement::Interpolation(value) => expression(out, &value.expression),
        }),
    }
}

fn entry(out: &mut Builder, key: Option<&Expr>, value: &Expr) {
    let Some(key) = key else { return holding(out, Kind::Spread, at(value), [value]) };
    let span = (at(key).0, at(value).1);
    match plain_text(key) {
        Some(name) => out.named(Kind::Property, span, name, |out| expression(out, value)),
        None => holding(out, Kind::Entry, span, [key, value]),
    }
}

fn call(out: &mut Builder, it: &ast::ExprCall) {
    if it.func.as_name_expr().is_some_and(|name| name.id == "super") {
        return out.leaf(Kind::Super, at(it));
    }
    out.node(Kind::Call, at(it), |out| {
        expression(out, &it.func);
        it.arguments.args.iter().for_each(|argument| expression(out, argument));
        if it.arguments.keywords.is_empty() {
            return;
        }
        out.node(Kind::Keywords, at(&it.arguments), |out| {
            for keyword in &it.arguments.keywords {
                match &keyword.arg {
                    Some(name) => {
                        out.named(Kind::Property, at(keyword), at(name), |out| expression(out, &keyword.value))
                    }
                    None => holding(out, Kind::Spread, at(keyword), [&keyword.value]),
                }
            }
        });
    });
}

fn comprehension(out: &mut Builder, span: Span, generators: &[Comprehension], key: Option<&Expr>, element: &Expr) {
    let Some((first, inner)) = generators.split_first() else {
        // A key is kept only for what it may start, as in `{pool.submit(run, it): it for it in …}`.
        return match key.filter(|it| it.as_call_expr().is_some_and(|call| call.arguments.len() > 1)) {
            Some(key) => holding(out, Kind::And, span, [key, element]),
            None => expression(out, element),
        };
    };
    out.node(Kind::Scope, span, |out| {
        out.node(Kind::Each, span, |out| {
            target(out, &first.target, &[]);
            expression(out, &first.iter);
            if first.ifs.is_empty() {
                return comprehension(out, span, inner, key, element);
            }
            out.node(Kind::If, span, |out| {
                holding(out, Kind::And, span, &first.ifs);
                comprehension(out, span, inner, key, element);
            });
        });
    });
}

fn comparison(out: &mut Builder, it: &ast::ExprCompare) {
    let (kind, negated) = match &*it.ops {
        [CmpOp::Eq | CmpOp::Is] => (Kind::Equals, false),
        [CmpOp::NotEq | CmpOp::IsNot] => (Kind::Equals, true),
        [CmpOp::In] => (Kind::In, false),
        [CmpOp::NotIn] => (Kind::In, true),
        _ => (Kind::Compare, false),
    };
    let test = |out: &mut Builder| holding(out, kind, at(it), [&*it.left].into_iter().chain(&it.comparators));
    if negated { out.node(Kind::Not, at(it), test) } else { test(out) }
}
