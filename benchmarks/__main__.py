"""Run the named benchmarks, or all of them, and print their Markdown tables."""

import ast
import sys
from importlib import import_module
from pathlib import Path


def available() -> list[str]:
    """The modules that define `run`, found without importing their peers."""
    return sorted(
        path.stem
        for path in Path(__file__).parent.glob("*.py")
        if any(getattr(node, "name", "") == "run" for node in ast.parse(path.read_text()).body)
    )


def main() -> None:
    names = sys.argv[1:] or available()
    if unknown := set(names) - set(available()):
        sys.exit(f"no benchmark named {', '.join(unknown)}; there are {', '.join(available())}")
    for name in names:
        module = import_module(f"benchmarks.{name}")
        print(f"## {name}\n\n{module.__doc__.strip()}\n")
        print("| measure | socioscope | peers | target | met |\n|---|---|---|---|---|")
        for row in module.run():
            met = "" if row.met is None else "yes" if row.met else "**no**"
            print(f"| {row.measure} | {row.ours} | {row.peers} | {row.target} | {met} |", flush=True)
        print()


if __name__ == "__main__":
    main()
