"""Write a report in the form that its file's ending asks for."""

import dataclasses
import json
import os

from ktjit._report import page, text
from ktjit._report.model import Report


def write(report: Report, destination: str) -> None:
    ending = os.path.splitext(destination)[1].lower()
    if ending == ".json":
        content = json.dumps(dataclasses.asdict(report), indent=1)
    else:
        content = page.report(report) if ending in (".html", ".htm") else text.report(report)
    # The program may have replaced or closed `sys.stderr`.
    target = os.dup(2) if destination == "-" else destination
    with open(target, "w", encoding="utf-8", errors="backslashreplace") as file:
        file.write(content + "\n")
