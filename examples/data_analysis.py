"""An agent's loop: a model writes a cell, the sandbox runs it, and the model reads what came back.

It saves the agent's plot as plot.png.
"""

import base64
from pathlib import Path

from e2b_code_interpreter import Execution, Sandbox

SALES = "region,units,price\nnorth,12,2.5\nsouth,30,2.0\nnorth,9,3.0\nwest,20,3.5\n"
TURNS_MAX = 10


def ask_model(transcript: list[str]) -> str | None:
    """The next cell, or None when done. Call your model here: this stand-in follows a script."""
    last = transcript[-1]
    if last.startswith("Task"):
        return "import pandas as pd\nsales = pd.read_csv('sales.csv')\nsales['revenue'].sum()"
    if "KeyError" in last:
        return "sales['revenue'] = sales.units * sales.price\nsales"
    if "revenue" in last:
        return "totals = sales.groupby('region').revenue.sum()\ntotals.plot.bar()\ntotals.idxmax()"
    return None


def describe(execution: Execution) -> str:
    if execution.error is not None:
        return f"{execution.error.name}: {execution.error.value}"
    return "".join(execution.logs.stdout) + (execution.text or "")


def main() -> None:
    transcript = ["Task: which region in sales.csv earns most? Plot it."]
    with Sandbox.create() as sandbox:
        sandbox.files.write("sales.csv", SALES)
        while len(transcript) < 2 * TURNS_MAX and (cell := ask_model(transcript)):
            execution = sandbox.run_code(cell)
            transcript += [cell, describe(execution)]
            for result in execution.results:
                if result.png:
                    Path("plot.png").write_bytes(base64.b64decode(result.png))
    print(*transcript, sep="\n---\n")


if __name__ == "__main__":
    main()
