"""One module a subcommand. Each has `add_arguments(parser)` and `run(args)`."""

# Listed here, so that `--help` need not load them.
SUMMARIES = {
    "plan": "Search every layout of a job, and list the best.",
    "fit": "Find the longest sequence and largest microbatch that fit, and the fewest cards of each kind.",
    "estimate": "Estimate the step time and memory of one job and layout.",
    "review": "Review a run: where its time and memory go, and the changes that help most.",
    "import": "Read a job from a run's launch script, settings, log or config.json.",
    "compare": "Plan one job on several kinds of chip, and compare their days and cost.",
    "model": "Count the parameters of a preset, a Hub id or a Hugging Face config.json.",
    "bounds": "Show which schemes are compute-bound, and their limits.",
    "new": "Start a site: a small page with its own Python, and a workflow that puts it on GitHub Pages.",
    "serve": "Preview a folder of Markdown on this computer, and reload it on each save.",
    "check": "Check that a site's claims hold with every preset, and in odd states.",
    "build": "Build a live site from a folder of Markdown.",
}
