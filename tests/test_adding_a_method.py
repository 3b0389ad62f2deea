import re
import runpy
import sys
from pathlib import Path

import numpy as np

PAGE = Path(__file__).parents[1] / "docs" / "adding-a-method.md"


def test_the_pages_code_trains_a_scorer_that_finds_the_astronaut(tmp_path, monkeypatch):
    blocks = re.findall(r"```(?:python|yaml)\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    for name, block in zip(("energy.py", "energy.yaml", "main.py"), blocks, strict=True):
        (tmp_path / name).write_text(block, "utf-8")
    monkeypatch.chdir(tmp_path)
    try:
        found = runpy.run_path("main.py")["found"]
    finally:
        sys.modules.pop("energy", None)
    centre = found.boxes[0].reshape(2, 2).mean(axis=0)
    assert np.linalg.norm(centre - (224, 122)) < 0.3 * 88
