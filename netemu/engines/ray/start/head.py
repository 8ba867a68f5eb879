"""The process that starts Ray's node, and beside it the fork server."""

import gc
import os
import signal
import sys

from netemu.core.machine import cores, total_memory
from netemu.engines.ray.start import forks, stub
from netemu.engines.ray.start.launch import ADDRESS_PREFIX
from netemu.engines.ray.start.supervisor import close_output, fork_bound

OBJECT_STORE_BYTES = 300_000_000
# These go in as variables, as Ray ignores one that its version lacks, and refuses such a key in `_system_config`.
TUNING = {
    "worker_niceness": 0,  # at Ray's 15, any other busy program would starve the actors
    "worker_maximum_startup_concurrency": 16,  # a forked worker spends much of its start waiting for answers
    "prestart_worker_first_driver": 0,  # `ray.init` would wait for those workers, for ever if they die
    "enable_worker_prestart": 0,
    "enable_pipe_based_agent_to_parent_health_check": 1,
    # Nobody reads these figures and events, and every worker would keep a timer or a thread for them.
    "enable_metrics_collection": 0,
    "event_stats": 0,
    "event_log_reporter_enabled": 0,
    "enable_timeline": 0,
    "task_events_report_interval_ms": 0,
    "io_context_event_loop_lag_collection_interval_ms": -1,
    "start_python_gc_manager_thread": 0,
    "report_worker_backlog_interval_ms": 60_000,  # for an autoscaler
}


def run_head(folder: str) -> None:
    for name, value in TUNING.items():
        os.environ.setdefault(f"RAY_{name}", str(value))
    # Before 2.61, a worker knows these only from when Ray was imported. The driver's job is the first and only one.
    # The pid is what a worker watches so as to end with the raylet, which in turn ends with this process.
    os.environ.update(RAY_JOB_ID="01000000", RAY_RAYLET_PID=str(os.getpid()))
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
    )
    print(f"\n{ADDRESS_PREFIX}{node.address}")
    close_output()
    while True:
        signal.pause()  # Ray's processes end with the one that started them
