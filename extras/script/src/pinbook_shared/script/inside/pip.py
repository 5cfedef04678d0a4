"""Answers a script's `pip install`. The real one would change the locked environment."""


def main(*_: object) -> int:
    print("pinbook: skipped, since the script's packages come from locks/script.txt")
    return 0


if __name__ == "__main__":
    main()
