//! Tests of the rules by which a table gets a wider type that needs its files to be rewritten.

use tributary_hudi::metadata::WriteStat;

use super::*;

fn schema_with_amount(amount: &str) -> TableSchema {
    let amount = json!({"name": "amount", "type": ["null", amount], "default": null});
    let fields = json!([{"name": "id", "type": "string"}, {"name": "ts", "type": "long"}, amount]);
    TableSchema::parse(&json!({"type": "record", "name": "r", "fields": fields}).to_string()).unwrap()
}

fn with_a_file() -> Proposal {
    Proposal { stats: vec![WriteStat::default()], ..Proposal::default() }
}

/// Returns a table whose column of longs is about to become one of doubles.
fn widening_table() -> Model {
    let mut model = Model::new();
    for amount in ["long", "double"] {
        let definition = model.ledger.definition.widened(&schema_with_amount(amount)).unwrap();
        model.write(Proposal { definition, ..Proposal::default() }).unwrap();
    }
    model
}

#[test]
fn no_file_is_committed_between_the_start_of_a_widening_and_its_end() {
    let mut model = widening_table();
    assert_eq!(model.ledger.definition.schema, schema_with_amount("long"));
    assert_eq!(model.write(with_a_file()), conflict(Conflict::DefinitionChanged));

    let definition = Some(model.ledger.definition.clone().after_widening());
    model.write(Proposal { definition, ..with_a_file() }).unwrap();
    assert_eq!(model.ledger.definition.schema, schema_with_amount("double"));
    model.write(with_a_file()).unwrap();
}

#[test]
fn no_commit_overtakes_a_widening() {
    let mut model = widening_table();
    model.write(Proposal::default()).unwrap();
    model.begin("keeper", Claims::Nothing);
    assert_eq!(model.write(Proposal::default()), conflict(Conflict::DefinitionChanged));
}

#[test]
fn a_widening_that_would_round_a_stored_number_is_not_tried_again() {
    let definition = widening_table().ledger.definition.refusing_widening(["amount".to_owned()].into());
    let refusal = definition.widened(&schema_with_amount("double")).unwrap_err();
    assert!(refusal.to_string().contains("`amount` cannot change from long to double"), "{refusal}");
}
