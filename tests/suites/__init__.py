"""Other people's test suites, run with and without ktjit and compared case by case."""
