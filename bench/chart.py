"""The bar chart of docs/performance.md."""

from html import escape

ROW, LABELS, BARS, WIDTH = 20, 200, 440, 720
OURS, OTHERS = "#1f6feb", "#9aa4b2"


def bars(rates: dict[str, dict[str, float]]) -> str:
    """SVG of records per CPU-second, by workload and engine. Each workload's first engine is ours."""
    highest = max(rate for engines in rates.values() for rate in engines.values())
    shapes, y = ['<text x="10" y="22" font-weight="bold">Records per CPU-second</text>'], 36
    for workload, engines in rates.items():
        shapes.append(f'<text x="10" y="{y + 13}" font-weight="bold">{escape(workload)}</text>')
        for place, (engine, rate) in enumerate(engines.items()):
            length = max(1, round(BARS * rate / highest))
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(engine)}</text>',
                f'<rect x="{LABELS}" y="{y + 1}" width="{length}" height="16" fill="{OTHERS if place else OURS}"/>',
                f'<text x="{LABELS + length + 6}" y="{y + 13}">{round(rate, -3):,.0f}</text>',
            ]
            y += ROW
        y += ROW // 2
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", ""])
