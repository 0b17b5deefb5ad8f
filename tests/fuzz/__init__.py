"""libFuzzer targets for Warren's parsers, and what runs them. docs/fuzzing.md describes both."""
