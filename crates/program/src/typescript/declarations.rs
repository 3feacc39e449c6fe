//! Variables, functions, classes and types.

use oxc_ast::ast::{
    ArrowFunctionBody, ArrowFunctionExpression, BindingPattern, BindingRestElement, Class, ClassElement, Declaration,
    Decorator, Expression, FormalParameter, FormalParameters, Function, FunctionBody, MethodDefinitionKind,
    TSEnumDeclaration, TSSignature, TSType, TSTypeAnnotation, TSTypeName, VariableDeclaration, VariableDeclarator,
};

use super::expressions::{expression, key_name, named_expression};
use super::statements::statements;
use super::{at, unquoted};
use crate::builder::{Builder, Span, UNNAMED};
use crate::{Kind, Modifier};

pub(super) fn declaration(out: &mut Builder, it: &Declaration) {
    let span = at(it);
    let name = it.id().map_or(UNNAMED, at);
    match it {
        Declaration::VariableDeclaration(it) => variables(out, it),
        Declaration::FunctionDeclaration(it) if it.body.is_some() => {
            define(out, span, name, |out| function(out, it, name, &[]));
        }
        Declaration::ClassDeclaration(it) => define(out, span, name, |out| class(out, it, name)),
        Declaration::TSEnumDeclaration(it) => define(out, span, name, |out| enumeration(out, it)),
        Declaration::TSTypeAliasDeclaration(it) => define(out, span, name, |out| {
            out.named(Kind::Interface, span, name, |out| {
                out.node(Kind::Base, span, |out| types(out, &it.type_annotation));
            });
        }),
        Declaration::TSInterfaceDeclaration(it) => define(out, span, name, |out| {
            out.named(Kind::Interface, span, name, |out| {
                it.extends.iter().for_each(|base| out.node(Kind::Base, span, |out| type_name(out, &base.type_name)));
                signatures(out, &it.body.body);
            });
        }),
        _ => {}
    }
}

pub(super) fn define(out: &mut Builder, span: Span, name: Span, value: impl FnOnce(&mut Builder)) {
    out.node(Kind::Assign, span, |out| {
        out.word(Kind::Bind, name);
        value(out);
    });
}

pub(super) fn variables(out: &mut Builder, it: &VariableDeclaration) {
    // An ambient declaration says that the value is defined somewhere else.
    if !it.declare {
        it.declarations.iter().for_each(|declared| variable(out, declared));
    }
}

fn variable(out: &mut Builder, it: &VariableDeclarator) {
    out.node(Kind::Assign, at(it), |out| {
        pattern(out, &it.id);
        let Some(value) = &it.init else {
            out.leaf(Kind::Null, at(it));
            return annotation(out, it.type_annotation.as_deref());
        };
        named_expression(out, value, it.id.get_binding_identifier().map_or(UNNAMED, at));
        annotation(out, it.type_annotation.as_deref());
        stated_type(out, value);
    });
}

/// `x as Service` and `container.resolve<Service>(…)` say what a variable holds as an annotation does.
fn stated_type(out: &mut Builder, value: &Expression) {
    let stated = match value {
        Expression::TSAsExpression(it) => Some(&it.type_annotation),
        Expression::CallExpression(it) => it.type_arguments.as_ref().and_then(|types| types.params.first()),
        _ => None,
    };
    stated.into_iter().for_each(|it| out.node(Kind::Type, at(it), |out| types(out, it)));
}

pub(super) fn pattern(out: &mut Builder, it: &BindingPattern) {
    match it {
        BindingPattern::BindingIdentifier(name) => out.word(Kind::Bind, at(&**name)),
        BindingPattern::AssignmentPattern(it) => {
            pattern(out, &it.left);
            default(out, &it.right);
        }
        BindingPattern::ObjectPattern(object) => out.node(Kind::Unpack, at(it), |out| {
            for property in &object.properties {
                let key = key_name(out, &property.key).unwrap_or(UNNAMED);
                out.named(Kind::Pick, at(property), key, |out| pattern(out, &property.value));
            }
            object.rest.iter().for_each(|others| rest(out, others));
        }),
        BindingPattern::ArrayPattern(array) => out.node(Kind::Unpack, at(it), |out| {
            for element in array.elements.iter().flatten() {
                out.node(Kind::Pick, at(element), |out| pattern(out, element));
            }
            array.rest.iter().for_each(|others| rest(out, others));
        }),
    }
}

fn rest(out: &mut Builder, it: &BindingRestElement) {
    out.node(Kind::Rest, at(it), |out| pattern(out, &it.argument));
}

fn default(out: &mut Builder, value: &Expression) {
    out.node(Kind::Default, at(value), |out| expression(out, value));
}

fn decorators(out: &mut Builder, list: &[Decorator]) {
    list.iter().for_each(|it| out.node(Kind::Decorator, at(it), |out| expression(out, &it.expression)));
}

fn parameters(out: &mut Builder, list: &FormalParameters) {
    for it in &list.items {
        out.node(Kind::Param, at(it), |out| {
            pattern(out, &it.pattern);
            annotation(out, it.type_annotation.as_deref());
            it.initializer.iter().for_each(|value| default(out, value));
            decorators(out, &it.decorators);
        });
    }
    list.rest.iter().for_each(|it| out.node(Kind::Param, at(&**it), |out| rest(out, &it.rest)));
}

fn body(out: &mut Builder, it: &FunctionBody) {
    out.node(Kind::Block, at(it), |out| statements(out, &it.statements));
}

pub(super) fn function(out: &mut Builder, it: &Function, name: Span, decorated: &[Decorator]) {
    out.modify(Modifier::Async, it.r#async).named(Kind::Function, at(it), name, |out| {
        decorators(out, decorated);
        parameters(out, &it.params);
        annotation(out, it.return_type.as_deref());
        let Some(own) = &it.body else { return };
        out.node(Kind::Block, at(&**own), |out| {
            it.params.items.iter().for_each(|parameter| injected_field(out, parameter));
            statements(out, &own.statements);
        });
    });
}

/// `constructor(private mail: Mailer)` also means `this.mail = mail`.
fn injected_field(out: &mut Builder, it: &FormalParameter) {
    let Some(name) = it.pattern.get_binding_identifier().filter(|_| it.has_modifier()).map(at) else { return };
    out.node(Kind::Assign, at(it), |out| {
        out.named(Kind::Member, name, name, |out| out.leaf(Kind::This, name));
        out.word(Kind::Name, name);
    });
}

pub(super) fn arrow(out: &mut Builder, it: &ArrowFunctionExpression, name: Span) {
    out.modify(Modifier::Async, it.r#async).named(Kind::Function, at(it), name, |out| {
        parameters(out, &it.params);
        annotation(out, it.return_type.as_deref());
        match &it.body {
            ArrowFunctionBody::FunctionBody(own) => body(out, own),
            value => out.node(Kind::Block, at(value), |out| {
                out.node(Kind::Return, at(value), |out| expression(out, value.to_expression()));
            }),
        }
    });
}

pub(super) fn class(out: &mut Builder, it: &Class, name: Span) {
    out.named(Kind::Class, at(it), it.id.as_ref().map_or(name, at), |out| {
        decorators(out, &it.decorators);
        if let Some(base) = &it.heritage {
            out.node(Kind::Base, at(&base.expression), |out| expression(out, &base.expression));
        }
        it.implements.iter().for_each(|base| out.node(Kind::Base, at(base), |out| type_name(out, &base.expression)));
        it.body.body.iter().for_each(|element| class_element(out, element));
    });
}

fn class_element(out: &mut Builder, it: &ClassElement) {
    let Some(key) = it.property_key().and_then(|key| key_name(out, key)) else { return };
    out.named(Kind::Property, at(it), key, |out| match it {
        ClassElement::MethodDefinition(it) if it.kind != MethodDefinitionKind::Set => {
            function(out, &it.value, key, &it.decorators);
        }
        ClassElement::PropertyDefinition(it) => {
            it.value.iter().for_each(|value| named_expression(out, value, key));
            annotation(out, it.type_annotation.as_deref());
        }
        _ => {}
    });
}

fn enumeration(out: &mut Builder, it: &TSEnumDeclaration) {
    out.node(Kind::Object, at(it), |out| {
        for member in &it.body.members {
            let name = unquoted(out, &member.id);
            out.named(Kind::Property, at(member), name, |out| match &member.initializer {
                Some(value) => expression(out, value),
                None => out.word(Kind::Text, name),
            });
        }
    });
}

fn annotation(out: &mut Builder, it: Option<&TSTypeAnnotation>) {
    it.into_iter().for_each(|it| out.node(Kind::Type, at(it), |out| types(out, &it.type_annotation)));
}

fn types(out: &mut Builder, it: &TSType) {
    out.descend(|out| match it {
        TSType::TSTypeReference(it) => {
            type_name(out, &it.type_name);
            it.type_arguments.iter().flat_map(|list| &list.params).for_each(|argument| types(out, argument));
        }
        TSType::TSUnionType(it) => it.types.iter().for_each(|part| types(out, part)),
        TSType::TSIntersectionType(it) => it.types.iter().for_each(|part| types(out, part)),
        TSType::TSArrayType(it) => types(out, &it.element_type),
        TSType::TSTypeLiteral(shape) => out.node(Kind::Interface, at(it), |out| signatures(out, &shape.members)),
        _ => {}
    });
}

fn type_name(out: &mut Builder, it: &TSTypeName) {
    match it {
        TSTypeName::QualifiedName(name) => {
            out.named(Kind::Member, at(it), at(&name.right), |out| type_name(out, &name.left));
        }
        _ => out.word(Kind::Name, at(it)),
    }
}

fn signatures(out: &mut Builder, list: &[TSSignature]) {
    for signature in list {
        let span = at(signature);
        match signature {
            TSSignature::TSPropertySignature(it) => out.named(Kind::Property, span, unquoted(out, &it.key), |out| {
                annotation(out, it.type_annotation.as_deref());
            }),
            TSSignature::TSMethodSignature(it) => {
                let name = unquoted(out, &it.key);
                out.named(Kind::Property, span, name, |out| {
                    out.named(Kind::Function, span, name, |out| annotation(out, it.return_type.as_deref()));
                });
            }
            _ => {}
        }
    }
}
