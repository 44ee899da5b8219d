"""Figures as Markdown tables, with Eddy's ratio to each peer."""

from typing import Mapping

Figures = dict[str, float]  # by column heading, which names the unit
Table = dict[str, Figures]  # by row heading


def is_ours(contender: str) -> bool:
    return contender.lower().startswith(("eddy", "taskflow"))


def _costs(table: Table, column: str) -> tuple[Figures, Figures]:
    """Ours, and the peers'."""
    costs = {name: row[column] for name, row in table.items() if column in row}
    return ({name: cost for name, cost in costs.items() if is_ours(name)},
            {name: cost for name, cost in costs.items() if not is_ours(name)})


def with_ratios(table: Table, column: str) -> Table:
    """A ratio is the peer's cost over ours, so above 1 Eddy does more for the same cost."""
    ours, peers = _costs(table, column)
    return {name: row | {f"× {peer}": cost / ours[name] for peer, cost in peers.items()
                         if name in ours} for name, row in table.items()}


def condense(table: Table, column: str) -> Figures:
    """One column of a table as a row, followed by the ratios. Of a rate, more is better."""
    ours, peers = _costs(table, column)
    sense = -1 if column.endswith("/s") else 1
    return peers | ours | {
        f"{name.partition(', ')[2]} × {peer}" if len(ours) > 1 else f"× {peer}":
        (peer_cost / cost) ** sense
        for peer, peer_cost in peers.items() for name, cost in ours.items()}


def format_figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def _cell(row: Figures, column: str) -> str:
    if column not in row:
        return ""
    return f"**{row[column]:.2f}**" if "×" in column else format_figure(row[column])


def format_table(table: Mapping[str, Figures], corner: str = "") -> list[str]:
    columns = sorted(dict.fromkeys(column for row in table.values() for column in row),
                     key=lambda column: "×" in column)
    return [f"| {corner} | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns),
            *(f"| {name} | {' | '.join(_cell(row, column) for column in columns)} |"
              for name, row in table.items())]
