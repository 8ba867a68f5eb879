"""The process that starts Ray's node, and beside it the fork server."""

import gc
import signal
import sys

from netemu.core.machine import cores, total_memory
from netemu.engines.ray.start import forks, stub
from netemu.engines.ray.start.launch import ADDRESS_PREFIX
from netemu.engines.ray.start.supervisor import close_output, fork_bound

OBJECT_STORE_BYTES = 300_000_000
SYSTEM_CONFIG = {
    "enable_metrics_collection": False,
    "task_events_report_interval_ms": 0,
    "enable_pipe_based_agent_to_parent_health_check": True,
    "worker_niceness": 0,  # at Ray's 15, any other busy program would starve the actors
}


def run_head(folder: str) -> None:
    gc.disable()  # importing makes many objects and little garbage
    from netemu.engines.ray.start import ray_private

    launcher = []
    if forks.POSSIBLE:
        # The fork comes before the node, whose threads a child would lack.
        with forks.listen(path := f"{folder}/forks") as listener:
            fork_bound(lambda: forks.serve(listener))
        launcher = [sys.executable, "-I", "-S", stub.__file__, path]
    else:
        forks.load_actors_code()  # or every actor would compile the same kernels
    node = ray_private.start_node(
        launcher,
        num_cpus=cores(),
        memory=total_memory(),
        object_store_memory=OBJECT_STORE_BYTES,
        temp_dir=f"{folder}/r",
        system_config=SYSTEM_CONFIG,
    )
    print(f"\n{ADDRESS_PREFIX}{node.address}")
    close_output()
    while True:
        signal.pause()  # Ray's processes end with the one that started them
