import pathlib
import re

from support import run_python


def test_the_first_example_prints_what_its_comment_says():
    code = re.search(
        r"```python\n(.*?)```", (pathlib.Path(__file__).parent.parent / "README.md").read_text(), re.S
    )[1]
    assert run_python(code).stdout == code.rpartition("# ")[2]
