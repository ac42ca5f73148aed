//! Adjusts the plain types of a schema that has been proposed.

use tributary_hudi::schema::child_path;
use tributary_hudi::schema::{Field, TimeUnit, Type};

/// Visits each plain type in `proposed`, with its dotted path and with what it is among the `known` fields, if anything.
pub(crate) fn for_each_leaf(
    known: &[Field],
    proposed: &mut [Field],
    visit: &mut impl FnMut(&str, Option<&Type>, &mut Type),
) {
    visit_fields("", known, proposed, visit);
}

fn visit_fields(
    parent: &str,
    known: &[Field],
    proposed: &mut [Field],
    visit: &mut impl FnMut(&str, Option<&Type>, &mut Type),
) {
    for (index, field) in proposed.iter_mut().enumerate() {
        let path = child_path(parent, &field.name);
        visit_type(&path, known.get(index).map(|known| &known.ty), &mut field.ty, visit);
    }
}

fn visit_type(
    path: &str,
    known: Option<&Type>,
    proposed: &mut Type,
    visit: &mut impl FnMut(&str, Option<&Type>, &mut Type),
) {
    match proposed {
        Type::Record(fields) | Type::Union(fields) => {
            visit_fields(path, known.map_or(&[], Type::children), fields, visit)
        }
        Type::List(inner) | Type::Map(inner) => {
            visit_type(path, known.and_then(|known| Some(&known.children().first()?.ty)), &mut inner.ty, visit);
        }
        plain => visit(path, known, plain),
    }
}

/// Takes back the widenings without which each value can still decide for itself whether it fits.
pub(crate) fn keep_numbers(known: &[Field], proposed: &mut [Field]) {
    for_each_leaf(known, proposed, &mut |_, known, proposed| {
        if let Some(known) = known.filter(|known| known.digits().is_some()) {
            *proposed = known.clone();
        }
    });
}

/// Makes each new timestamp one of microseconds, unless it `stays_exact`. Hudi has no finer timestamp, so one of
/// nanoseconds is only a number to other engines.
pub(crate) fn prefer_micros(known: &[Field], proposed: &mut [Field], stays_exact: impl Fn(&str) -> bool) {
    for_each_leaf(known, proposed, &mut |path, known, proposed| {
        if let (None, Type::Timestamp { unit: unit @ TimeUnit::Nanos, .. }) = (known, proposed)
            && !stays_exact(path)
        {
            *unit = TimeUnit::Micros;
        }
    });
}
