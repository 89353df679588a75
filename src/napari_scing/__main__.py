"""`python -m napari_scing` is the command."""

from napari_scing.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
