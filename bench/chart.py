"""Grouped horizontal bars as SVG."""

from html import escape
from typing import Mapping

from bench.tables import format_figure, is_ours

WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE = 760, 270, 410, 22


def _text(x: float, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 14}" {attributes}>{escape(text)}</text>'


def bar_chart(unit: str, groups: Mapping[str, Mapping[str, float]]) -> str:
    """All bars share one scale, which starts at zero. Eddy's programs are coloured."""
    scale = BAR_WIDTH / max(value for bars in groups.values() for value in bars.values())
    parts = [_text(WIDTH - 12, 8, unit, 'text-anchor="end" fill="#59636e"')]
    y = 8
    for title, bars in groups.items():
        parts.append(_text(12, y, title, 'font-weight="bold"'))
        y += LINE
        for name, value in bars.items():
            colour = "#0b6bcb" if is_ours(name) else "#a5adb7"
            parts += [
                _text(LABEL_WIDTH - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{LABEL_WIDTH}" y="{y}" width="{value * scale:.1f}" '
                f'height="{LINE - 4}" fill="{colour}"/>',
                _text(LABEL_WIDTH + value * scale + 6, y, format_figure(value)),
            ]
            y += LINE
        y += LINE // 2
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        f'viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        f'<rect width="{WIDTH}" height="{y}" fill="white"/>', *parts, "</svg>\n"])
