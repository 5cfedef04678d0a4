"""Several ranks, on the framework's own launcher.

Launchers differ in what they do with output, exit statuses, signals and a dead rank. So on each
host a supervisor starts the launcher, every process that the launcher starts reports to the
supervisor, and the supervisors report to that of host 0. The first failure ends them all.
"""
