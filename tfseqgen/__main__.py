import sys

from tfseqgen.cli import main

sys.exit(main())
