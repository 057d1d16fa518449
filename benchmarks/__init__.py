"""`python -m benchmarks` runs them all. docs/performance.md has the method and the current figures."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))  # for the test harness
