"""Graph Bottlenecked Social Recommendation. See `python run.py --help`."""

import sys

from gbsr_tf.cli import main

if __name__ == "__main__":
    sys.exit(main())
