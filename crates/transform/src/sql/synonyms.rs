//! The functions of DuckDB and Spark that are only another way to write something.

use std::ops::ControlFlow;

use datafusion_sql::sqlparser::ast::{Expr, Function, Value, visit_expressions_mut};
use datafusion_sql::sqlparser::dialect::GenericDialect;
use datafusion_sql::sqlparser::parser::Parser;

use super::syntax::{arguments_of, name_of};

/// Each has its name, its number of arguments, and its meaning. No meaning may use an argument twice, since nested
/// calls would then double the query at every level.
const SYNONYMS: [(&str, usize, &str); 43] = [
    ("date", 1, "CAST($1 AS DATE)"),
    ("date_add", 2, "CAST($1 AS DATE) + CAST($2 AS INT)"),
    ("date_diff", 3, "units_between($1, as_time($2), as_time($3))"),
    ("date_sub", 2, "CAST($1 AS DATE) - CAST($2 AS INT)"),
    ("datediff", 2, "0 - units_between('day', as_time($1), as_time($2))"),
    ("datediff", 3, "units_between($1, as_time($2), as_time($3))"),
    ("datetrunc", 2, "date_trunc($1, $2)"),
    ("day", 1, "date_part('day', $1)"),
    ("dayofyear", 1, "date_part('doy', $1)"),
    ("epoch", 1, "date_part('epoch', $1)"),
    ("explode", 1, "unnest($1)"),
    ("hour", 1, "date_part('hour', $1)"),
    ("if", 3, "CASE WHEN $1 THEN $2 ELSE $3 END"),
    ("last_day", 1, "CAST(date_trunc('month', $1) + INTERVAL '1 month' AS DATE) - 1"),
    ("lcase", 1, "lower($1)"),
    ("len", 1, "length($1)"),
    ("minute", 1, "date_part('minute', $1)"),
    ("mod", 2, "$1 % $2"),
    ("month", 1, "date_part('month', $1)"),
    ("quarter", 1, "date_part('quarter', $1)"),
    ("regexp_full_match", 2, "regexp_like($1, '^(?:' || $2 || ')$')"),
    ("regexp_matches", 2, "regexp_like($1, $2)"),
    ("regexp_matches", 3, "regexp_like($1, $2, $3)"),
    ("second", 1, "date_part('second', $1)"),
    ("sign", 1, "CAST(signum(as_number($1)) AS INT)"),
    ("size", 1, "length($1)"),
    ("split", 2, "string_to_array($1, $2)"),
    ("strftime", 2, "to_char($1, $2)"),
    ("string_split", 2, "string_to_array($1, $2)"),
    ("strptime", 2, "as_time(iso_time($1, $2))"),
    ("timestamp_millis", 1, "to_timestamp_millis($1)"),
    ("timestamp_seconds", 1, "from_unixtime($1)"),
    ("to_date", 1, "CAST($1 AS DATE)"),
    ("to_date", 2, "CAST(iso_time($1, $2) AS DATE)"),
    ("to_timestamp", 1, "from_unixtime($1)"),
    ("to_timestamp", 2, "as_time(iso_time($1, $2))"),
    ("to_timestamp_seconds", 1, "from_unixtime($1)"),
    ("try_strptime", 2, "try_as_time(try_iso_time($1, $2))"),
    ("ucase", 1, "upper($1)"),
    ("unix_timestamp", 1, "to_unixtime($1)"),
    ("week", 1, "date_part('week', $1)"),
    ("weekofyear", 1, "date_part('week', $1)"),
    ("year", 1, "date_part('year', $1)"),
];

/// Lists the numbers of arguments with which this name is a synonym.
pub(super) fn argument_counts(name: &str) -> impl Iterator<Item = usize> {
    SYNONYMS.iter().filter(move |(known, ..)| *known == name).map(|(_, count, _)| *count)
}

/// Returns what a call means, if it is of a synonym.
pub(super) fn meaning_of(call: &Function) -> Option<Expr> {
    let (name, arguments): (_, Vec<&Expr>) = (name_of(call), arguments_of(call).collect());
    let (.., meaning) = SYNONYMS.iter().find(|(known, count, _)| *known == name && *count == arguments.len())?;
    let mut meaning = Parser::new(&GenericDialect).try_with_sql(meaning).ok()?.parse_expr().ok()?;
    _ = visit_expressions_mut(&mut meaning, |expr| {
        if let Expr::Value(value) = expr
            && let Value::Placeholder(number) = &value.value
            && let Ok(number) = number[1..].parse::<usize>()
        {
            *expr = arguments[number - 1].clone();
        }
        ControlFlow::<()>::Continue(())
    });
    Some(meaning)
}
