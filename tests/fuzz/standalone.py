"""Turns a program into a script that needs nothing but Python, and back."""

import ast
import re
import subprocess
import sys
from pathlib import Path

from . import prelude
from .runner import environment

MARKER = "# The program:\n"


def to_script(source: str, title: str) -> str:
    """Put before the program those statements of the prelude that it needs."""
    text = Path(prelude.__file__).read_text()
    statements = {_bound_name(node): node for node in ast.parse(text).body[1:]}
    needed, pending = set(), [source]
    while pending:
        for name in (set(re.findall(r"\w+", pending.pop())) & statements.keys()) - needed:
            needed.add(name)
            pending.append(ast.unparse(statements[name]))
    head = [ast.unparse(node) for name, node in statements.items() if name in needed]
    return "\n".join([f'"""{title}"""', *head, "", MARKER + source])


def to_program(script: str) -> str:
    return script.split(MARKER)[-1]


def differs_as_script(path: Path, debug: str, seconds: float) -> bool:
    def run(compiled: bool):
        command, env = [sys.executable, path], environment(compiled, debug)
        try:
            done = subprocess.run(command, env=env, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            return None
        return done.returncode, done.stdout, done.stderr

    return run(False) != run(True)


def _bound_name(node: ast.stmt) -> str:
    match node:
        case ast.Import(names=[ast.alias(name=name)]) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return node.name
