"""Starts processes as msrun does, for tests without MindSpore. The recipes use the real one.

Like msrun, it hides the ranks' output and statuses, gives each rank a session of its own, and
waits for a scheduler that does not end by itself.
"""

import argparse
import os
import subprocess

parser = argparse.ArgumentParser()
for name in ("worker_num", "local_worker_num", "node_rank", "master_port", "tail_worker_log"):
    parser.add_argument(f"--{name}", type=int, required=True)
for name in ("master_addr", "log_dir", "join", "cluster_time_out"):
    parser.add_argument(f"--{name}", required=True)
parser.add_argument("command", nargs=argparse.REMAINDER)
options = parser.parse_args()


def start(role, rank, **more):
    variables = {**os.environ, "MS_ROLE": role, "RANK_ID": str(rank)}
    return subprocess.Popen(options.command, env=variables, **more)


first = options.node_rank * options.local_worker_num
processes = [start("MS_SCHED", 0)]
for rank in range(first, first + options.local_worker_num):
    processes.append(start("MS_WORKER", rank, start_new_session=True))
for process in processes:
    process.wait()
