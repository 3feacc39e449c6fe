//! JSX.

use oxc_ast::ast::{JSXAttributeItem, JSXAttributeValue, JSXChild, JSXElement, JSXExpressionContainer, JSXFragment};

use super::expressions::expression;
use super::{at, unquoted};
use crate::Kind;
use crate::builder::Builder;

pub(super) fn element(out: &mut Builder, it: &JSXElement) {
    let opening = &*it.opening_element;
    out.node(Kind::Element, at(it), |out| {
        out.word(Kind::Name, at(&opening.name));
        out.node(Kind::Object, at(opening), |out| opening.attributes.iter().for_each(|item| attribute(out, item)));
        content(out, &it.children);
    });
}

pub(super) fn fragment(out: &mut Builder, it: &JSXFragment) {
    out.node(Kind::Element, at(it), |out| {
        out.leaf(Kind::Other, at(it));
        out.leaf(Kind::Object, at(it));
        content(out, &it.children);
    });
}

fn attribute(out: &mut Builder, it: &JSXAttributeItem) {
    match it {
        JSXAttributeItem::SpreadAttribute(spread) => {
            out.node(Kind::Spread, at(it), |out| expression(out, &spread.argument));
        }
        JSXAttributeItem::Attribute(prop) => {
            out.named(Kind::Property, at(it), at(&prop.name), |out| match &prop.value {
                None => out.leaf(Kind::True, at(it)),
                Some(JSXAttributeValue::StringLiteral(text)) => out.word(Kind::Text, unquoted(out, &**text)),
                Some(JSXAttributeValue::ExpressionContainer(value)) => container(out, value),
                Some(JSXAttributeValue::Element(value)) => element(out, value),
                Some(JSXAttributeValue::Fragment(value)) => fragment(out, value),
            })
        }
    }
}

fn container(out: &mut Builder, it: &JSXExpressionContainer) {
    it.expression.as_expression().into_iter().for_each(|value| expression(out, value));
}

fn content(out: &mut Builder, children: &[JSXChild]) {
    for child in children {
        match child {
            JSXChild::Text(text) if text.value.trim().is_empty() => {}
            JSXChild::Text(_) => out.word(Kind::Text, at(child)),
            JSXChild::Element(it) => element(out, it),
            JSXChild::Fragment(it) => fragment(out, it),
            JSXChild::ExpressionContainer(it) => container(out, it),
            JSXChild::Spread(it) => expression(out, &it.expression),
        }
    }
}
