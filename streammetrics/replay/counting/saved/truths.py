"""Truth files that several shards have read, whose rows a merge must account for only once."""

from collections import Counter
from dataclasses import dataclass, field

from streammetrics.replay.counting.accounts import Accounts


@dataclass
class Truth:
    """The accounts of a run's truth files that are the same whatever its logs.

    Attributes:
        rows: Those with a label and an id.
        duplicates: Those of them that repeat an id.
        skipped: The bad rows, by reason.
    """

    rows: int = 0
    duplicates: int = 0
    skipped: dict[str, int] = field(default_factory=dict)

    def take_from(self, accounts: Accounts) -> None:
        """Correct accounts that have these files twice, for two shards with no id in common.

        Each shard counted every label but its own as unmatched.
        """
        twice = {
            "unmatched_labels": self.rows - self.duplicates,
            "duplicate_labels": self.duplicates,
        }
        accounts.taken_out = dict(Counter(accounts.taken_out) - Counter(twice))
        accounts.skipped = dict(Counter(accounts.skipped) - Counter(self.skipped))
