"""One module a subcommand. Each has `HELP`, `add_arguments(parser)` and `run(args)`."""
