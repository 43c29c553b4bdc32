"""Runs the examples of the manual's Python page, one after another."""

import contextlib
import io
import re

import torch
from models import Net
from support import TESTS, Case


class Manual(Case):
    def test_the_examples_run_and_the_first_names_the_layers(self) -> None:
        page = (TESTS / "../../docs/python.md").read_text()
        model = Net()
        names = {"model": model, "loader": torch.ones(3, 4)}
        names["optimizer"] = torch.optim.SGD(model.parameters())
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
                exec(example, names)
        self.assertRegex(printed.getvalue(), r"(?s)Backward.*blocks\.1\n.*step \[3")
