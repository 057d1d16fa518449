"""Shows a test exactly what reaches a server: it logs each line, and says what `puppet/say` tells it to."""

import json
import sys
from pathlib import Path

with Path(sys.argv[1]).open("a", buffering=1) as log:
    for line in sys.stdin:
        if '"puppet/say"' in line:
            print(json.loads(line)["params"]["line"], flush=True)
        else:
            log.write(line)
