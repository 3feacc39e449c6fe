//! Lowers Python from ruff's syntax tree.

use ruff_python_ast::{
    self as ast, BoolOp, CmpOp, ExceptHandler, Expr as Py, FStringPart, InterpolatedStringElement, Operator, Pattern,
    Stmt, UnaryOp,
};

use super::{Depth, Expr, Function};

pub(super) fn parse(text: &str) -> Option<Expr> {
    Some(Depth(0).suite(&ruff_python_parser::parse_module(text).ok()?.syntax().body))
}

fn name(name: &str) -> Expr {
    Expr::Name(if name == "self" || name == "cls" { "this" } else { name }.into())
}

impl Depth {
    fn suite(self, body: &[Stmt]) -> Expr {
        self.deeper(|depth| Expr::Block(body.iter().map(|statement| depth.python_statement(statement)).collect()))
    }

    fn python_statement(self, statement: &Stmt) -> Expr {
        let optional = |value: &Option<Box<Py>>| value.as_deref().map(|value| self.python(value)).unwrap_or_default();
        match statement {
            Stmt::Expr(it) => self.python(&it.value),
            Stmt::Assign(it) => {
                it.targets.iter().fold(self.python(&it.value), |value, to| self.python(to).assign(value))
            }
            Stmt::AnnAssign(it) => self.python(&it.target).assign(optional(&it.value)),
            Stmt::AugAssign(it) => self.python(&it.target).assign(self.operation(&it.target, it.op, &it.value)),
            Stmt::FunctionDef(it) => {
                name(&it.name).assign(self.python_function(Some(&it.parameters), self.suite(&it.body)))
            }
            Stmt::ClassDef(it) => {
                let member = |statement| match self.deeper(|depth| depth.python_statement(statement)) {
                    Expr::Assign(to, value) => {
                        if let Expr::Name(name) = *to {
                            Some((name, *value))
                        } else {
                            None
                        }
                    }
                    _ => None,
                };
                name(&it.name).assign(Expr::Class(it.body.iter().filter_map(member).collect()))
            }
            Stmt::Import(it) => {
                let bind = |alias: &ast::Alias| {
                    name(alias.asname.as_ref().unwrap_or(&alias.name)).assign(Expr::Module(alias.name.to_string()))
                };
                Expr::Block(it.names.iter().map(bind).collect())
            }
            Stmt::ImportFrom(it) => {
                let module = || Expr::Module(it.module.as_deref().unwrap_or_default().into());
                let import = |alias: &ast::Alias| {
                    name(alias.asname.as_ref().unwrap_or(&alias.name)).assign(module().member(&alias.name))
                };
                Expr::Block(it.names.iter().map(import).collect())
            }
            Stmt::Return(it) => Expr::Return(optional(&it.value).into()),
            Stmt::Raise(it) => Expr::Return(optional(&it.exc).into()),
            Stmt::Assert(it) => self.python(&it.test),
            Stmt::If(it) => {
                let clause = |it: &ast::ElifElseClause| {
                    (it.test.as_ref().map_or(Expr::Bool(true), |test| self.python(test)), self.suite(&it.body))
                };
                let first = (self.python(&it.test), self.suite(&it.body));
                Expr::If([first].into_iter().chain(it.elif_else_clauses.iter().map(clause)).collect())
            }
            Stmt::Match(it) => {
                let test = |case: &ast::MatchCase| match &case.pattern {
                    Pattern::MatchValue(wanted) if case.guard.is_none() => {
                        Expr::Is(self.python(&it.subject).into(), self.python(&wanted.value).into())
                    }
                    _ => Expr::Unknown,
                };
                Expr::If(it.cases.iter().map(|case| (test(case), self.suite(&case.body))).collect())
            }
            Stmt::For(it) => Expr::For([self.python(&it.target), self.python(&it.iter), self.suite(&it.body)].into()),
            Stmt::While(it) => {
                Expr::For([Expr::Unknown, Expr::Block(vec![self.python(&it.test)]), self.suite(&it.body)].into())
            }
            Stmt::With(it) => {
                let items =
                    it.items.iter().map(|item| optional(&item.optional_vars).assign(self.python(&item.context_expr)));
                Expr::Block(items.chain([self.suite(&it.body)]).collect())
            }
            Stmt::Try(it) => {
                let handlers = it.handlers.iter().map(|ExceptHandler::ExceptHandler(it)| self.suite(&it.body).maybe());
                let parts = [self.suite(&it.body), self.suite(&it.orelse)].into_iter().chain(handlers);
                // What returns inside still reaches the rest.
                Expr::Block(
                    parts
                        .chain([self.suite(&it.finalbody)])
                        .map(|part| Expr::If(vec![(Expr::Unknown, part)]))
                        .collect(),
                )
            }
            _ => Expr::Unknown,
        }
    }

    fn python_function(self, list: Option<&ast::Parameters>, body: Expr) -> Expr {
        let one = |it: &ast::ParameterWithDefault| {
            (name(&it.parameter.name), it.default.as_deref().map(|value| self.python(value)).unwrap_or_default())
        };
        let parameters = list.into_iter().flat_map(|list| {
            let rest = list.vararg.iter().map(|rest| (Expr::Spread(name(&rest.name).into()), Expr::Unknown));
            list.posonlyargs.iter().chain(&list.args).map(one).chain(rest).chain(list.kwonlyargs.iter().map(one))
        });
        let parameters = parameters.filter(|(it, _)| !matches!(it, Expr::Name(name) if name == "this"));
        Expr::Function(Function { parameters: parameters.collect(), body: body.into() })
    }

    fn python(self, expression: &Py) -> Expr {
        self.deeper(|depth| depth.python_expression(expression))
    }

    fn python_expression(self, expression: &Py) -> Expr {
        let all = |items: &[Py]| items.iter().map(|item| self.python(item)).collect::<Vec<_>>();
        let comprehension = |item: &Py, generators: &[ast::Comprehension]| {
            generators.iter().rfold(self.python(item), |body, it| {
                let body = Expr::If(vec![(Expr::And(all(&it.ifs)), body)]);
                Expr::For([self.python(&it.target), self.python(&it.iter), body].into())
            })
        };
        match expression {
            Py::Name(it) => name(&it.id),
            Py::StringLiteral(it) => Expr::Text(it.value.to_str().into()),
            Py::NumberLiteral(it) if let ast::Number::Int(number) = &it.value => Expr::Text(number.to_string()),
            Py::BooleanLiteral(it) => Expr::Bool(it.value),
            Py::NoneLiteral(_) => Expr::Bool(false),
            Py::FString(it) => Expr::Join(it.value.iter().flat_map(|part| self.formatted(part)).collect()),
            Py::Attribute(it) => self.python(&it.value).member(&it.attr),
            Py::Subscript(it) => match &*it.slice {
                Py::Slice(ast::ExprSlice { lower: Some(from), upper: None, .. }) => {
                    self.python(&it.value).member("slice").call(vec![self.python(from)])
                }
                key => Expr::Member(self.python(&it.value).into(), self.python(key).into()),
            },
            Py::Call(it) => {
                let keyword =
                    |it: &ast::Keyword| (it.arg.as_deref().unwrap_or_default().to_owned(), self.python(&it.value));
                let keywords: Vec<_> = it.arguments.keywords.iter().map(keyword).collect();
                let mut arguments = all(&it.arguments.args);
                arguments.extend((!keywords.is_empty()).then_some(Expr::Record(keywords)));
                self.python(&it.func).call(arguments)
            }
            Py::List(ast::ExprList { elts, .. })
            | Py::Tuple(ast::ExprTuple { elts, .. })
            | Py::Set(ast::ExprSet { elts, .. }) => Expr::List(all(elts)),
            Py::Dict(it) => {
                let key =
                    |key: &Option<Py>| key.as_ref()?.as_string_literal_expr().map(|key| key.value.to_str().to_owned());
                Expr::Record(
                    it.items
                        .iter()
                        .map(|item| (key(&item.key).unwrap_or_default(), self.python(&item.value)))
                        .collect(),
                )
            }
            Py::ListComp(ast::ExprListComp { elt, generators, .. })
            | Py::SetComp(ast::ExprSetComp { elt, generators, .. })
            | Py::Generator(ast::ExprGenerator { elt, generators, .. }) => comprehension(elt, generators),
            Py::DictComp(it) => comprehension(&it.value, &it.generators),
            Py::Starred(it) => Expr::Spread(self.python(&it.value).into()),
            Py::Await(it) => self.python(&it.value),
            Py::Named(it) => self.python(&it.target).assign(self.python(&it.value)),
            Py::Lambda(it) => {
                self.python_function(it.parameters.as_deref(), Expr::Return(self.python(&it.body).into()))
            }
            Py::If(it) => Expr::If(vec![
                (self.python(&it.test), self.python(&it.body)),
                (Expr::Bool(true), self.python(&it.orelse)),
            ]),
            Py::BoolOp(it) if it.op == BoolOp::And => Expr::And(all(&it.values)),
            Py::BoolOp(it) => Expr::Or(all(&it.values)),
            Py::UnaryOp(it) if it.op == UnaryOp::Not => self.python(&it.operand).not_if(true),
            Py::BinOp(it) => self.operation(&it.left, it.op, &it.right),
            Py::Compare(it) => match (&*it.ops, &*it.comparators) {
                ([op @ (CmpOp::Eq | CmpOp::NotEq)], [right]) => {
                    Expr::Is(self.python(&it.left).into(), self.python(right).into()).not_if(*op == CmpOp::NotEq)
                }
                ([op @ (CmpOp::In | CmpOp::NotIn)], [right]) => {
                    self.python(right).member("includes").call(vec![self.python(&it.left)]).not_if(*op == CmpOp::NotIn)
                }
                (_, others) => Expr::Block([self.python(&it.left)].into_iter().chain(all(others)).collect()),
            },
            _ => Expr::Unknown,
        }
    }

    fn operation(self, left: &Py, operator: Operator, right: &Py) -> Expr {
        let (left, right) = (self.python(left), self.python(right));
        match operator {
            Operator::Add => Expr::Join(vec![left, right]),
            Operator::Div => left.member("joinpath").call(vec![right]),
            Operator::Mod => left.member("format").call(vec![Expr::Spread(right.into())]),
            _ => Expr::Block(vec![left, right]),
        }
    }

    fn formatted(self, part: &FStringPart) -> Vec<Expr> {
        let element = |element: &InterpolatedStringElement| match element {
            InterpolatedStringElement::Literal(text) => Expr::Text(text.value.to_string()),
            InterpolatedStringElement::Interpolation(value) => self.python(&value.expression),
        };
        match part {
            FStringPart::Literal(text) => vec![Expr::Text(text.value.to_string())],
            FStringPart::FString(it) => it.elements.iter().map(element).collect(),
        }
    }
}
