"""The examples at the end of --help."""

# For each command, what to say and what to type. The first also stands in the main help.
_EXAMPLES = {
    "replay": {
        "Report on a log whose columns have usual names, such as label and score": "log.csv",
        "Name the columns, and write a page": "log.csv --true label --score score --html page.html",
        "Find the worst regions and days": "log.csv --by region --time ts --every 1d",
        "Show each region where 1% of all negatives are flagged": (
            "log.csv --by region --at max_fpr=0.01"
        ),
        "Write a comment for a pull request, and fail a weak model": (
            "log.csv --markdown --fail-under roc.auc=0.7"
        ),
        "Keep the state for later": "log.csv --save monday.sm",
    },
    "compare": {
        "Say whether a new model is better, on the same rows": "old.csv new.csv --id id",
        "Compare two models in one log, with several rows for each user": (
            "log.csv --score score --score score_b --unit user"
        ),
        "Fail a build if the new model is worse in any region": (
            "old.csv new.csv --id id --by region --fail-if-worse 'groups.*.roc.auc'"
        ),
    },
    "merge": {
        "Report on two shards together": "monday.sm tuesday.sm",
        "Keep their sum": "monday.sm tuesday.sm --save week.sm --json",
    },
    "report": {
        "Try another threshold, without the logs": "monday.sm --threshold 0.3",
        "Write a page and a spreadsheet": "monday.sm --title Monday --html day.html --csv day.csv",
    },
}


def examples_of(command: str | None) -> str:
    """Those of a command or, for None, the first of each."""
    chosen = [
        f"  # {purpose}\n  streammetrics {name} {arguments}"
        for name, examples in _EXAMPLES.items()
        for purpose, arguments in list(examples.items())[: None if command else 1]
        if command in (name, None)
    ]
    return "examples:\n" + "\n\n".join(chosen)
