"""libFuzzer targets for Warren's parsers, and what runs them. CONTRIBUTING.md describes both."""
