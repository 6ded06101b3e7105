"""The papers' experiments. The command line's help imports this: keep it light."""

# Each name's module, in this package, has an `EXPERIMENT`: see experiment.py.
EXPERIMENTS: dict[str, str] = {
    "bounds": "bounds",
    "inaccessibility": "inaccessibility",
    "remedies": "remedies",
    "median": "median",
    "svm": "svm",
    "ridge": "ridge",
    "network-independence": "independence",
}
