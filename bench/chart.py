"""Usage: chart.py BENCHMARK.json > throughput.svg"""

import json
import sys

BARS = [
    ("vfork and exec, no sandbox", None, "#8a94a3"),
    ("Ringfence, full sandbox", "default/bare", "#2f7fb8"),
    ("xargs, no sandbox", "xargs/bare", "#8a94a3"),
    ("xargs with bubblewrap", "bwrap/bare", "#8a94a3"),
]


def draw(figures: dict[str, float]) -> str:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="640" height="172"'
        ' font-family="sans-serif" font-size="14" fill="#1c2330">',
        '<rect width="640" height="172" fill="#fff"/>',
        '<text x="12" y="24" font-weight="bold">'
        "/bin/true jobs a second, 4 at once, as a share of a bare spawn</text>",
    ]
    for row, (label, key, colour) in enumerate(BARS):
        share = figures[key] if key else 1.0
        top = 40 + 32 * row
        parts += [
            f'<text x="210" y="{top + 17}" text-anchor="end">{label}</text>',
            f'<rect x="220" y="{top}" width="{360 * share:.0f}" height="24" fill="{colour}"/>',
            f'<text x="{228 + 360 * share:.0f}" y="{top + 17}">{share:.2f}</text>',
        ]
    return "\n".join([*parts, "</svg>"])


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(draw(next(run for run in json.load(file)["benchmarks"] if "default/bare" in run)))
