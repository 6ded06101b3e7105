"""The papers' experiments. The command line's help imports this: keep it light."""

# catalogue.py declares each. Its module here has `run(options, bench)`, which gives `Findings`.
EXPERIMENTS: dict[str, str] = {
    "bounds": "bounds",
    "inaccessibility": "inaccessibility",
    "remedies": "remedies",
    "median": "median",
    "svm": "svm",
    "ridge": "ridge",
    "network-independence": "independence",
}
