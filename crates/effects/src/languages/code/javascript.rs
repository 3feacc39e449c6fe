//! Lowers JavaScript and TypeScript from oxc's syntax tree.

use oxc_allocator::Allocator;
use oxc_ast::ast::{
    self, Argument, ArrayExpressionElement, ArrowFunctionBody, AssignmentOperator, BinaryOperator, BindingPattern,
    ChainElement, ClassElement, Declaration, Expression as Js, ForStatementLeft, ImportDeclarationSpecifier,
    LogicalOperator, MemberExpression, ObjectPropertyKind, PropertyKey, Statement, UnaryOperator,
};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::SourceType;

use super::{Depth, Expr, Function, Language};

/// The parser tries each open `<` of TypeScript as the start of type arguments, which can take exponential time.
const MAX_OPEN_ANGLES: usize = 14;

pub(super) fn parse(text: &str, language: Language) -> Option<Expr> {
    let is_typed = language == Language::TypeScript;
    if is_typed && text.split(['>', ';']).any(|run| run.matches('<').count() > MAX_OPEN_ANGLES) {
        return None;
    }
    let source_type = if is_typed { SourceType::ts() } else { SourceType::unambiguous().with_jsx(true) };
    let options = ParseOptions { allow_return_outside_function: true, preserve_parens: false, ..Default::default() };
    let arena = Allocator::default();
    let parsed = Parser::new(&arena, text, source_type).with_options(options).parse();
    (!parsed.panicked).then(|| Depth(0).block(&parsed.program.body))
}

fn key(key: &PropertyKey) -> String {
    key.name().unwrap_or_default().into()
}

fn import(it: &ast::ImportDeclaration) -> Expr {
    let module = || Expr::Module(it.source.value.to_string());
    let bind = |specifier: &ImportDeclarationSpecifier| {
        Expr::Name(specifier.name().into()).assign(match specifier {
            ImportDeclarationSpecifier::ImportSpecifier(named) => module().member(&named.imported.name()),
            _ => module(),
        })
    };
    Expr::Block(it.specifiers.iter().flatten().map(bind).collect())
}

impl Depth {
    /// A function can be called above its declaration.
    fn block(self, statements: &[Statement]) -> Expr {
        let is_function = |statement: &&Statement| match statement {
            Statement::ExportDeclaration(it) => matches!(it.declaration, Declaration::FunctionDeclaration(_)),
            statement => matches!(statement, Statement::FunctionDeclaration(_)),
        };
        let (functions, rest): (Vec<_>, Vec<_>) = statements.iter().partition(is_function);
        Expr::Block(functions.into_iter().chain(rest).map(|statement| self.statement(statement)).collect())
    }

    fn statement(self, statement: &Statement) -> Expr {
        self.deeper(|depth| depth.js_statement(statement))
    }

    fn js_statement(self, statement: &Statement) -> Expr {
        let repeat = |body| Expr::For([Expr::Unknown, Expr::Unknown, self.statement(body)].into());
        match statement {
            Statement::ExpressionStatement(it) => self.js(&it.expression),
            Statement::BlockStatement(it) => self.block(&it.body),
            Statement::ReturnStatement(it) => Expr::Return(self.optional(it.argument.as_ref()).into()),
            Statement::ThrowStatement(it) => Expr::Return(self.js(&it.argument).into()),
            Statement::IfStatement(first) => {
                let (mut branches, mut next) =
                    (vec![(self.js(&first.test), self.statement(&first.consequent))], &first.alternate);
                while let Some(Statement::IfStatement(it)) = next {
                    branches.push((self.js(&it.test), self.statement(&it.consequent)));
                    next = &it.alternate;
                }
                branches.extend(next.iter().map(|last| (Expr::Bool(true), self.statement(last))));
                Expr::If(branches)
            }
            Statement::SwitchStatement(it) => {
                let (mut branches, mut tests) = (Vec::new(), Vec::new());
                for case in &it.cases {
                    let is = |wanted| Expr::Is(self.js(&it.discriminant).into(), self.js(wanted).into());
                    tests.push(case.test.as_ref().map(is).unwrap_or_default());
                    if !case.consequent.is_empty() {
                        branches.push((Expr::Or(std::mem::take(&mut tests)), self.block(&case.consequent)));
                    }
                }
                Expr::If(branches)
            }
            Statement::ForOfStatement(it) => {
                let name = match &it.left {
                    ForStatementLeft::VariableDeclaration(it) => it.declarations.first().map(|it| self.pattern(&it.id)),
                    _ => None,
                };
                Expr::For([name.unwrap_or_default(), self.js(&it.right), self.statement(&it.body)].into())
            }
            Statement::ForInStatement(it) => repeat(&it.body),
            Statement::ForStatement(it) => repeat(&it.body),
            Statement::WhileStatement(it) => repeat(&it.body),
            Statement::DoWhileStatement(it) => repeat(&it.body),
            Statement::LabeledStatement(it) => self.statement(&it.body),
            Statement::TryStatement(it) => {
                let blocks = [&it.block].into_iter().chain(it.handler.iter().map(|it| &it.body)).chain(&it.finalizer);
                Expr::Block(blocks.map(|block| self.block(&block.body).maybe()).collect())
            }
            Statement::ImportDeclaration(it) => import(it),
            Statement::ExportDeclaration(it) => self.declaration(&it.declaration),
            _ => statement.as_declaration().map(|it| self.declaration(it)).unwrap_or_default(),
        }
    }

    fn declaration(self, declaration: &Declaration) -> Expr {
        let named = || declaration.id().map(|id| Expr::Name(id.name.to_string())).unwrap_or_default();
        match declaration {
            Declaration::VariableDeclaration(it) => {
                let assign =
                    |it: &ast::VariableDeclarator| self.pattern(&it.id).assign(self.optional(it.init.as_ref()));
                Expr::Block(it.declarations.iter().map(assign).collect())
            }
            Declaration::FunctionDeclaration(it) => named().assign(self.function(it)),
            Declaration::ClassDeclaration(it) => named().assign(self.class(it)),
            _ => Expr::Unknown,
        }
    }

    fn pattern(self, pattern: &BindingPattern) -> Expr {
        self.deeper(|depth| match pattern {
            BindingPattern::BindingIdentifier(it) => Expr::Name(it.name.to_string()),
            BindingPattern::AssignmentPattern(it) => depth.pattern(&it.left),
            BindingPattern::ObjectPattern(it) => {
                Expr::Record(it.properties.iter().map(|it| (key(&it.key), depth.pattern(&it.value))).collect())
            }
            BindingPattern::ArrayPattern(it) => Expr::List(
                it.elements.iter().map(|it| it.as_ref().map(|it| depth.pattern(it)).unwrap_or_default()).collect(),
            ),
        })
    }

    fn function(self, it: &ast::Function) -> Expr {
        self.with_parameters(&it.params, it.body.as_ref().map(|body| self.block(&body.statements)).unwrap_or_default())
    }

    fn with_parameters(self, list: &ast::FormalParameters, body: Expr) -> Expr {
        let each = list.items.iter().map(|it| (self.pattern(&it.pattern), self.optional(it.initializer.as_deref())));
        let rest = list.rest.iter().map(|it| (Expr::Spread(self.pattern(&it.rest.argument).into()), Expr::Unknown));
        Expr::Function(Function { parameters: each.chain(rest).collect(), body: body.into() })
    }

    fn class(self, it: &ast::Class) -> Expr {
        let member = |element: &ClassElement| match element {
            ClassElement::MethodDefinition(it) => Some((key(&it.key), self.function(&it.value))),
            ClassElement::PropertyDefinition(it) => Some((key(&it.key), self.optional(it.value.as_ref()))),
            _ => None,
        };
        Expr::Class(it.body.body.iter().filter_map(member).collect())
    }

    fn optional(self, expression: Option<&Js>) -> Expr {
        expression.map(|expression| self.js(expression)).unwrap_or_default()
    }

    fn js(self, expression: &Js) -> Expr {
        self.deeper(|depth| depth.js_expression(expression.get_inner_expression()))
    }

    fn js_expression(self, expression: &Js) -> Expr {
        match expression {
            Js::Identifier(it) => Expr::Name(it.name.to_string()),
            Js::ThisExpression(_) => Expr::Name("this".into()),
            Js::StringLiteral(it) => Expr::Text(it.value.to_string()),
            Js::NumericLiteral(it) => Expr::Text(it.value.to_string()),
            Js::BooleanLiteral(it) => Expr::Bool(it.value),
            Js::NullLiteral(_) => Expr::Bool(false),
            Js::TemplateLiteral(it) => self.template(it),
            Js::TaggedTemplateExpression(it) => self.js(&it.tag).call(vec![self.template(&it.quasi)]),
            Js::ArrayExpression(it) => {
                let item = |item: &ArrayExpressionElement| match item {
                    ArrayExpressionElement::SpreadElement(it) => Expr::Spread(self.js(&it.argument).into()),
                    item => self.optional(item.as_expression()),
                };
                Expr::List(it.elements.iter().map(item).collect())
            }
            Js::ObjectExpression(it) => {
                let property = |property: &ObjectPropertyKind| match property {
                    ObjectPropertyKind::ObjectProperty(it) => (key(&it.key), self.js(&it.value)),
                    ObjectPropertyKind::SpreadProperty(it) => (String::new(), self.js(&it.argument)),
                };
                Expr::Record(it.properties.iter().map(property).collect())
            }
            Js::FunctionExpression(it) => self.function(it),
            Js::ArrowFunctionExpression(it) => self.with_parameters(
                &it.params,
                match &it.body {
                    ArrowFunctionBody::FunctionBody(body) => self.block(&body.statements),
                    value => Expr::Return(self.js(value.to_expression()).into()),
                },
            ),
            Js::ClassExpression(it) => self.class(it),
            Js::CallExpression(it) => self.invocation(&it.callee, &it.arguments),
            Js::NewExpression(it) => self.invocation(&it.callee, &it.arguments),
            Js::ImportExpression(it) => Expr::Name("require".into()).call(vec![self.js(&it.source)]),
            Js::AwaitExpression(it) => self.js(&it.argument),
            Js::ChainExpression(it) => match &it.expression {
                ChainElement::CallExpression(it) => self.invocation(&it.callee, &it.arguments),
                other => other.as_member_expression().map(|it| self.access(it)).unwrap_or_default(),
            },
            Js::AssignmentExpression(it) => {
                let target = || match (it.left.as_member_expression(), it.left.get_identifier_name()) {
                    (Some(member), _) => self.access(member),
                    (None, name) => name.map(|name| Expr::Name(name.into())).unwrap_or_default(),
                };
                target().assign(match it.operator {
                    AssignmentOperator::Assign => self.js(&it.right),
                    AssignmentOperator::Addition => Expr::Join(vec![target(), self.js(&it.right)]),
                    _ => Expr::Block(vec![self.js(&it.right)]),
                })
            }
            Js::BinaryExpression(it) => self.binary(it),
            Js::LogicalExpression(it) if it.operator == LogicalOperator::And => {
                Expr::And(vec![self.js(&it.left), self.js(&it.right)])
            }
            Js::LogicalExpression(it) => Expr::Or(vec![self.js(&it.left), self.js(&it.right)]),
            Js::ConditionalExpression(it) => {
                Expr::If(vec![(self.js(&it.test), self.js(&it.consequent)), (Expr::Bool(true), self.js(&it.alternate))])
            }
            Js::UnaryExpression(it) if it.operator == UnaryOperator::LogicalNot => self.js(&it.argument).not_if(true),
            Js::UnaryExpression(it) => Expr::Block(vec![self.js(&it.argument)]),
            Js::SequenceExpression(it) => Expr::Block(it.expressions.iter().map(|it| self.js(it)).collect()),
            _ => expression.as_member_expression().map(|it| self.access(it)).unwrap_or_default(),
        }
    }

    fn binary(self, it: &ast::BinaryExpression) -> Expr {
        let (left, right) = (self.js(&it.left), self.js(&it.right));
        match it.operator {
            BinaryOperator::Addition => Expr::Join(vec![left, right]),
            BinaryOperator::Equality | BinaryOperator::StrictEquality => Expr::Is(left.into(), right.into()),
            BinaryOperator::Inequality | BinaryOperator::StrictInequality => {
                Expr::Is(left.into(), right.into()).not_if(true)
            }
            _ => Expr::Block(vec![left, right]),
        }
    }

    fn access(self, it: &MemberExpression) -> Expr {
        match it {
            MemberExpression::StaticMemberExpression(it) => self.js(&it.object).member(&it.property.name),
            MemberExpression::PrivateFieldExpression(it) => self.js(&it.object).member(&it.field.name),
            MemberExpression::ComputedMemberExpression(it) => {
                Expr::Member(self.js(&it.object).into(), self.js(&it.expression).into())
            }
        }
    }

    fn invocation(self, callee: &Js, arguments: &[Argument]) -> Expr {
        let argument = |argument: &Argument| match argument {
            Argument::SpreadElement(it) => Expr::Spread(self.js(&it.argument).into()),
            argument => self.optional(argument.as_expression()),
        };
        self.js(callee).call(arguments.iter().map(argument).collect())
    }

    fn template(self, it: &ast::TemplateLiteral) -> Expr {
        let texts = it.quasis.iter().map(|text| Expr::Text(text.value.cooked.unwrap_or(text.value.raw).to_string()));
        let mut values = it.expressions.iter().map(|value| self.js(value));
        Expr::Join(texts.flat_map(|text| [Some(text), values.next()]).flatten().collect())
    }
}
