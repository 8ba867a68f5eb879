"""The messages of a live network's last step, as a table."""

import numpy as np
import pandas as pd

from netemu.clock.clock import Snapshot
from netemu.scenario.plan import Plan

COLUMNS = ["algorithm", "exchange", "sender", "receiver", "run", "heard", "value"]


def message_table(plan: Plan, snapshot: Snapshot) -> pd.DataFrame:
    """Returns a row for each algorithm, exchange, link and run. Runs that have failed are left out."""
    links, labels, runs = plan.graph.links, plan.graph.labels, plan.scenario.runs
    tables = []
    for index, name in enumerate(plan.algorithms):
        channels, going = snapshot.messages.get(index, {}), np.tile(~snapshot.record.failed[index], len(links))
        # The exchanges of `prepare` come first in a step. Their channels are −1, −2 and so on.
        for exchange, channel in enumerate(sorted(channels, key=lambda channel: (channel >= 0, abs(channel)))):
            values, heard = channels[channel][0].transpose(0, 2, 1), channels[channel][1].ravel()
            columns = {
                "algorithm": name,
                "exchange": exchange,
                "sender": np.repeat(labels[links.sender], runs),
                "receiver": np.repeat(labels[links.receiver], runs),
                "run": np.tile(np.arange(runs), len(links)),
                "heard": heard,
                "value": list(np.where(heard[:, None], values.reshape(len(heard), values.shape[2]), np.nan)),
            }
            tables.append(pd.DataFrame(columns)[going])
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
