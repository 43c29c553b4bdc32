//! What the compiler says when a marker is misused. `TRYBUILD=overwrite` renews the expected text.

#[test]
fn misuse_gets_a_pointed_error() {
    trybuild::TestCases::new().compile_fail("tests/misuse/*.rs");
}

#[test]
#[ignore = "the wording is that of the compiler that CI uses"]
fn outside_compilers_own_errors_point_at_the_cause() {
    trybuild::TestCases::new().compile_fail("tests/mistyped/*.rs");
}
