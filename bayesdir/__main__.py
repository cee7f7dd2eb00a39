"""Run the command as `python -m bayesdir`."""

from bayesdir.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
