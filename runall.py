"""Execute the notebooks in order and regenerate every figure and table. See `--help`."""

import sys

from prostseg_utils.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]], run_command="python runall.py"))
