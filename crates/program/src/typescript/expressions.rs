//! Expressions. Each becomes exactly one node.

use oxc_ast::ast::{
    Argument, ArrayExpressionElement, AssignmentExpression, AssignmentTarget, BinaryExpression, BinaryOperator,
    CallExpression, ChainElement, Expression, LogicalOperator, MemberExpression, ObjectPropertyKind, PropertyKey,
    SpreadElement, TemplateLiteral, UnaryOperator,
};

use super::declarations::{arrow, class, function};
use super::{at, markup, modules, unquoted};
use crate::builder::{Builder, Span, UNNAMED};
use crate::{Kind, Modifier};

pub(super) fn expression(out: &mut Builder, it: &Expression) {
    named_expression(out, it, UNNAMED);
}

/// An anonymous function takes the name of the variable or property that it is given to.
pub(super) fn named_expression(out: &mut Builder, it: &Expression, name: Span) {
    let span = at(it);
    match it.get_inner_expression() {
        Expression::Identifier(it) => out.word(Kind::Name, at(&**it)),
        Expression::StringLiteral(it) => out.named(Kind::Text, span, unquoted(out, &**it), |_| ()),
        Expression::NumericLiteral(it) => out.word(Kind::Number, at(&**it)),
        Expression::BooleanLiteral(it) => out.leaf(if it.value { Kind::True } else { Kind::False }, span),
        Expression::NullLiteral(_) => out.leaf(Kind::Null, span),
        Expression::ThisExpression(_) => out.leaf(Kind::This, span),
        Expression::Super(_) => out.leaf(Kind::Super, span),
        Expression::TemplateLiteral(it) => template(out, it),
        Expression::TaggedTemplateExpression(it) => out.node(Kind::Call, span, |out| {
            expression(out, &it.tag);
            template(out, &it.quasi);
        }),
        Expression::ArrayExpression(it) => {
            out.node(Kind::List, span, |out| it.elements.iter().for_each(|item| element(out, item)));
        }
        Expression::ObjectExpression(it) => {
            out.node(Kind::Object, span, |out| it.properties.iter().for_each(|item| property(out, item)));
        }
        Expression::ArrowFunctionExpression(it) => arrow(out, it, name),
        Expression::FunctionExpression(it) => function(out, it, it.id.as_ref().map_or(name, at), &[]),
        Expression::ClassExpression(it) => class(out, it, name),
        Expression::AssignmentExpression(it) => assignment(out, it),
        Expression::AwaitExpression(it) => {
            out.modify(Modifier::Awaited, true).descend(|out| expression(out, &it.argument))
        }
        Expression::CallExpression(it) => call(out, it),
        Expression::NewExpression(it) => invocation(out, span, &it.callee, &it.arguments),
        Expression::ImportExpression(it) => modules::dynamic_import(out, span, &it.source),
        Expression::ChainExpression(it) => chain(out, &it.expression),
        Expression::BinaryExpression(it) => binary(out, it),
        Expression::LogicalExpression(it) => {
            let kind = if it.operator == LogicalOperator::And { Kind::And } else { Kind::Or };
            let out = out.modify(Modifier::Nullish, it.operator == LogicalOperator::Coalesce);
            holding(out, kind, span, [&it.left, &it.right]);
        }
        Expression::ConditionalExpression(it) => {
            holding(out, Kind::If, span, [&it.test, &it.consequent, &it.alternate]);
        }
        Expression::UnaryExpression(it) => {
            let kind = if it.operator == UnaryOperator::LogicalNot { Kind::Not } else { Kind::Other };
            holding(out, kind, span, [&it.argument]);
        }
        Expression::SequenceExpression(it) => holding(out, Kind::Block, span, &it.expressions),
        Expression::YieldExpression(it) => holding(out, Kind::Yield, span, &it.argument),
        Expression::JSXElement(it) => markup::element(out, it),
        Expression::JSXFragment(it) => markup::fragment(out, it),
        other => match other.as_member_expression() {
            Some(it) => member(out, it),
            None => out.leaf(Kind::Other, span),
        },
    }
}

fn holding<'e, 'a: 'e>(out: &mut Builder, kind: Kind, span: Span, parts: impl IntoIterator<Item = &'e Expression<'a>>) {
    out.node(kind, span, |out| parts.into_iter().for_each(|part| expression(out, part)));
}

pub(super) fn template(out: &mut Builder, it: &TemplateLiteral) {
    if let [only] = it.quasis.as_slice() {
        return out.named(Kind::Text, at(it), at(only), |_| ());
    }
    out.node(Kind::Template, at(it), |out| {
        for (index, text) in it.quasis.iter().enumerate() {
            if !text.value.raw.is_empty() {
                out.word(Kind::Text, at(text));
            }
            it.expressions.get(index).into_iter().for_each(|part| expression(out, part));
        }
    });
}

fn spread(out: &mut Builder, it: &SpreadElement) {
    holding(out, Kind::Spread, at(it), [&it.argument]);
}

fn element(out: &mut Builder, it: &ArrayExpressionElement) {
    match it {
        ArrayExpressionElement::SpreadElement(it) => spread(out, it),
        _ => it.as_expression().into_iter().for_each(|it| expression(out, it)),
    }
}

/// The span of a key that is written out, and not computed.
pub(super) fn key_name(out: &Builder, key: &PropertyKey) -> Option<Span> {
    let written = matches!(
        key,
        PropertyKey::StaticIdentifier(_) | PropertyKey::PrivateIdentifier(_) | PropertyKey::StringLiteral(_)
    );
    written.then(|| unquoted(out, key))
}

fn property(out: &mut Builder, it: &ObjectPropertyKind) {
    match it {
        ObjectPropertyKind::SpreadProperty(it) => spread(out, it),
        ObjectPropertyKind::ObjectProperty(it) => match key_name(out, &it.key) {
            Some(key) => out.named(Kind::Property, at(&**it), key, |out| named_expression(out, &it.value, key)),
            None => holding(out, Kind::Entry, at(&**it), it.key.as_expression().into_iter().chain([&it.value])),
        },
    }
}

fn member(out: &mut Builder, it: &MemberExpression) {
    let name = match it {
        MemberExpression::StaticMemberExpression(it) => at(&it.property),
        MemberExpression::PrivateFieldExpression(it) => at(&it.field),
        MemberExpression::ComputedMemberExpression(computed) => match &computed.expression {
            Expression::StringLiteral(key) => unquoted(out, &**key),
            key => return holding(out, Kind::Index, at(it), [&computed.object, key]),
        },
    };
    out.named(Kind::Member, at(it), name, |out| expression(out, it.object()));
}

fn chain(out: &mut Builder, it: &ChainElement) {
    match it {
        ChainElement::CallExpression(it) => call(out, it),
        ChainElement::TSNonNullExpression(it) => expression(out, &it.expression),
        _ => member(out, it.to_member_expression()),
    }
}

fn call(out: &mut Builder, it: &CallExpression) {
    match it.arguments.first().and_then(Argument::as_expression) {
        Some(source) if it.callee.is_specific_id("require") => modules::dynamic_import(out, at(it), source),
        _ => invocation(out, at(it), &it.callee, &it.arguments),
    }
}

fn invocation(out: &mut Builder, span: Span, callee: &Expression, arguments: &[Argument]) {
    out.node(Kind::Call, span, |out| {
        expression(out, callee);
        for argument in arguments {
            match argument {
                Argument::SpreadElement(it) => spread(out, it),
                _ => expression(out, argument.to_expression()),
            }
        }
    });
}

fn assignment(out: &mut Builder, it: &AssignmentExpression) {
    let target = it.left.as_member_expression();
    if let Some(name) = target.and_then(modules::commonjs_export) {
        return out.named(Kind::Export, at(it), name, |out| named_expression(out, &it.right, name));
    }
    out.modify(Modifier::Compound, !it.operator.is_assign()).node(Kind::Assign, at(it), |out| {
        match (&it.left, target) {
            (AssignmentTarget::AssignmentTargetIdentifier(name), _) => out.word(Kind::Name, at(&**name)),
            (_, Some(target)) => member(out, target),
            _ => out.leaf(Kind::Other, at(&it.left)),
        }
        expression(out, &it.right);
    });
}

fn binary(out: &mut Builder, it: &BinaryExpression) {
    let (span, sides) = (at(it), [&it.left, &it.right]);
    let kind = match it.operator {
        BinaryOperator::Inequality | BinaryOperator::StrictInequality => {
            return out.node(Kind::Not, span, |out| holding(out, Kind::Equals, span, sides));
        }
        BinaryOperator::Equality | BinaryOperator::StrictEquality => Kind::Equals,
        BinaryOperator::In => Kind::In,
        BinaryOperator::Addition => Kind::Template,
        operator if operator.is_compare() => Kind::Compare,
        _ => Kind::Other,
    };
    holding(out, kind, span, sides);
}
