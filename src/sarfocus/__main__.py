"""`python -m sarfocus` is the `sarfocus` command."""

from sarfocus._cli.main import main

if __name__ == "__main__":
    main()
