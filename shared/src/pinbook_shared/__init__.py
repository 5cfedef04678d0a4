"""Framework-free parts that every recipe uses: `data`, `plot` and `run`."""
