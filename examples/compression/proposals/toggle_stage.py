"""A proposer with no insight: each trial adds the next stage to the pipeline, or removes it if it is there."""

import os
import re
from pathlib import Path

STAGES = ["delta", "burrows_wheeler", "move_to_front", "run_lengths"]

source = Path("codec.py").read_text()
current = re.search(r"^PIPELINE = .*", source, re.MULTILINE)[0]
used = {stage for stage in STAGES if stage in current}
toggled = STAGES[(int(os.environ["REFEREE_TRIAL"]) - 1) % len(STAGES)]
pipeline = ", ".join(f'"{stage}"' for stage in STAGES if stage in used ^ {toggled})
Path("codec.py").write_text(source.replace(current, f"PIPELINE = [{pipeline}]"))
print(f"Hypothesis: {'Remove' if toggled in used else 'Add'} {toggled}")
