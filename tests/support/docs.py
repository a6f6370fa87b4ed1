"""The examples of a docs page, so that tests run what users read."""

import re
from pathlib import Path


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs" / page).read_text(), re.DOTALL)


def save_example(page, name):
    """Writes the block that opens with `# name` to that file, in the working directory."""
    (block,) = [block for block in python_blocks(page) if block.startswith(f"# {name}\n")]
    Path(name).write_text(block)
