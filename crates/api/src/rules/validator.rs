//! Evaluates the rules of a spec in this process, as the API server does.
//!
//! The `cel` crate has no quantities, and its durations differ from Go's. So this module supplies the few functions of
//! both that the rules call, on the parsers in [`units`]. The rules only add, subtract and compare such values, so
//! plain numbers stand for them.

use std::collections::HashMap;
use std::sync::Arc;

use cel::extractors::This;
use cel::parser::{Expression, PrattParser};
use cel::{Context, DeclarationError, Env, ExecutionError, ResolveResult, Value};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value as Json;

use super::{Bounds, InvalidSpec, Rule};
use crate::units;

/// The bounds and the compiled rules of one kind of spec. It is costly to make, so a process keeps it.
pub struct Validator {
    bounds: Bounds,
    rules: Vec<CompiledRule>,
    functions: Context<'static, 'static>,
}

struct CompiledRule {
    message: String,
    expression: Expression,
}

impl Validator {
    /// Compiles the rules. They are part of the program and the tests run them all, so a fault in one is a panic.
    pub fn new<Spec: JsonSchema>(rules: Vec<Rule>) -> Self {
        // Every command that reads a manifest pays for this, and the crate's default parser is far slower.
        let parser = || PrattParser::new().enable_optional_syntax(true);
        let compile = |rule: Rule| CompiledRule {
            expression: parser().parse(&rule.cel).expect("each rule is valid CEL"),
            message: rule.message,
        };
        let rules = rules.into_iter().map(compile).collect();
        let functions = functions().expect("no function is declared twice");
        Self { bounds: Bounds::of::<Spec>(), rules, functions }
    }

    /// Refuses a spec for the first bound that it exceeds, or else for every rule that it breaks. A rule also counts as
    /// broken if its message is in `known_broken`.
    pub fn check(&self, spec: &impl Serialize, known_broken: &[String]) -> Result<(), InvalidSpec> {
        let spec = serde_json::to_value(spec).map_err(|error| InvalidSpec(error.to_string()))?;
        self.bounds.check(&spec)?;
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value("self", to_cel(spec));
        let mut broken = Vec::new();
        for rule in &self.rules {
            // As on the API server, a rule that ends in an error does not hold.
            let holds = scope.resolve(&rule.expression) == Ok(Value::Bool(true));
            if !holds || known_broken.contains(&rule.message) {
                broken.push(rule.message.as_str());
            }
        }
        if broken.is_empty() { Ok(()) } else { Err(InvalidSpec(broken.join("; "))) }
    }
}

/// The crate's own conversion would make an integer a `uint`, where the API server has an `int`.
fn to_cel(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => Value::Int(integer),
            None => Value::Float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.into_iter().map(|(name, field)| (name, to_cel(field))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn functions() -> Result<Context<'static, 'static>, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(cel::extensions::strings)?;
    let mut context = Context::with_env(Arc::new(env));
    context.add_function("duration", duration)?;
    context.add_function("timestamp", timestamp)?;
    context.add_function("quantity", quantity)?;
    context.add_function("isLessThan", |This(left): This<f64>, right: f64| left < right)?;
    context.add_function("isGreaterThan", |This(left): This<f64>, right: f64| left > right)?;
    Ok(context)
}

/// Returns a Go duration in nanoseconds.
fn duration(text: Arc<String>) -> ResolveResult {
    let nanoseconds = units::go_duration(&text).and_then(|duration| duration.as_nanos().try_into().ok());
    nanoseconds.map(Value::Int).ok_or_else(|| ExecutionError::function_error("duration", "not a duration"))
}

/// Returns a time in nanoseconds since 1970.
fn timestamp(seconds: i64) -> i64 {
    seconds.saturating_mul(1_000_000_000)
}

/// Returns a size in bytes.
fn quantity(text: Arc<String>) -> ResolveResult {
    units::quantity(&text).map(Value::Float).ok_or_else(|| ExecutionError::function_error("quantity", "not a size"))
}
